"""A job that trains several times, each run in a subfolder, and hands on one run's model."""

import functools
from collections.abc import Callable, Mapping
from typing import Any

from data_prep.common import progress
from kgplm_jax.distributed import hosts
from kgplm_jax.workdir.folder import Workdir, copy_folder

_FOLDERS = "export", "corpus"


def complete(
    runs: Mapping[str, Any],
    workdir: Workdir,
    run: Callable[[Any, Workdir], object],
    keeps_checkpoints: bool = False,
) -> dict[str, dict[str, Any]]:
    """`runs` has each subfolder's settings. Returns each run's best.json, with its `results`."""
    workdir.save({workdir.inner.name: list(runs)})
    found = {}
    for number, (name, config) in enumerate(runs.items(), 1):
        progress.note(f"Run {number} of {len(runs)}: {name}")
        with Workdir.at(workdir.home / name) as subdir:
            run(config, subdir)
            best = subdir.read(subdir.best) or {}
            found[name] = best | {"results": subdir.read(subdir.results)}
            if not keeps_checkpoints:  # they are three times the size of the export
                hosts.on_main_process(
                    lambda: subdir.has_checkpoints() and subdir.checkpoints.rmtree()
                )
    return found


def files_of(name: str, workdir: Workdir) -> dict[str, Any]:
    """Returns what one run has made, for `Workdir.save`: all but its settings and its results."""
    own = workdir.config, workdir.results, workdir.ledger, workdir.inner, workdir.best
    files: dict[str, Any] = {}
    for each in (workdir.home / name).iterdir():
        if each.name in _FOLDERS:
            files[each.name] = functools.partial(copy_folder, each)
        elif not (each.is_dir() or each.name.startswith(".") or workdir.path / each.name in own):
            files[each.name] = functools.partial(each.copy, overwrite=True)
    return files
