"""A job that trains several times, each run in a subfolder, and hands on the best run's model."""

import functools
from collections.abc import Callable, Mapping
from typing import Any

from data_prep.common import progress
from kgplm_jax.distributed import hosts
from kgplm_jax.workdir.folder import Workdir, copy_export


def complete(
    runs: Mapping[str, Any], workdir: Workdir, run: Callable[[Any, Workdir], object]
) -> dict[str, dict[str, Any]]:
    """`runs` has each subfolder's settings. Returns each run's best.json, with its `results`."""
    workdir.save({workdir.inner.name: list(runs)})
    found = {}
    for number, (name, config) in enumerate(runs.items(), 1):
        progress.note(f"Run {number} of {len(runs)}: {name}")
        with Workdir.at(workdir.home / name) as subdir:
            run(config, subdir)
            found[name] = subdir.read(subdir.best) | {"results": subdir.read(subdir.results)}
            # Delete the checkpoints: they are three times the size of the export.
            hosts.on_main_process(lambda: subdir.has_checkpoints() and subdir.checkpoints.rmtree())
    return found


def files_of(name: str, workdir: Workdir) -> dict[str, Any]:
    """Returns the export, the predictions and the curves of one run, for `Workdir.save`."""
    run = workdir.home / name
    copied = *run.glob("predictions*.json*"), *run.glob("curves.png")
    files = {each.name: functools.partial(each.copy, overwrite=True) for each in copied}
    return files | {workdir.export.name: functools.partial(copy_export, run)}
