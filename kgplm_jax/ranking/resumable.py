"""Scores many prompts in parts, shows the time left, and keeps each finished part."""

import json
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

import jax

from data_prep.common import progress
from data_prep.common.errors import UserError
from kgplm_jax.workdir.folder import Workdir

_TOKENS_IN_A_PART = {"cpu": 20_000, "accelerator": 2_000_000}  # under a minute's work

T = TypeVar("T")


def in_parts(
    function: Callable[[Sequence[T]], list[Any]],
    prompts: Sequence[T],
    costs: Sequence[int],
    caption: str | None,
    workdir: Workdir | None,
) -> list[Any]:
    """Returns a JSON value for each prompt. `costs` estimate how many tokens each one encodes."""
    results = _saved(workdir) if workdir else []
    if results:
        progress.note(f"Resuming: {len(results):,} of {len(prompts):,} prompts are scored already.")
    done = sum(costs[: len(results)])
    with progress.showing(caption, sum(costs), done) as show:
        for start, stop in _parts(costs, len(results)):
            results += function(prompts[start:stop])
            if workdir:
                (workdir.path / workdir.scored.name).mkdir(exist_ok=True)
                workdir.save({_name(workdir, start): json.dumps(results[start:stop])})
            done += sum(costs[start:stop])
            show(done)
    return results


def _parts(costs: Sequence[int], start: int) -> Iterator[tuple[int, int]]:
    most, total = _TOKENS_IN_A_PART["cpu" if jax.default_backend() == "cpu" else "accelerator"], 0
    for stop in range(start + 1, len(costs) + 1):
        total += costs[stop - 1]
        if total >= most or stop == len(costs):
            yield start, stop
            start, total = stop, 0


def _name(workdir: Workdir, start: int) -> str:
    """A part is named by its first prompt, so a run can resume with parts of another size."""
    return f"{workdir.scored.name}/{start:09}.txt"


def _saved(workdir: Workdir) -> list[Any]:
    results: list[Any] = []
    while (file := workdir.home / _name(workdir, len(results))).exists():
        try:
            results += json.loads(file.read_bytes())
        except ValueError as error:
            raise UserError(f"{file} is damaged. Delete it, and run the command again.") from error
    return results
