"""Saves and restores the training state with Orbax. Saves are atomic and run in the background."""

import contextlib
import json
import math
import re
import time
from collections.abc import Iterator
from typing import Any, Self

import jax
import numpy as np
import orbax.checkpoint as ocp
from etils import epath

from data_prep.common.errors import UserError, causes, writing
from kgplm_jax.distributed import hosts, sharding
from kgplm_jax.models import flatten
from kgplm_jax.training import quiet
from kgplm_jax.training.step import TrainState

_SHARE_OF_TIME, _LEAST_SECONDS = 0.01, 120
_AGREEING_STEPS = 25  # processes compare their clocks only this often, since the devices then wait


class Checkpoints:
    def __init__(self, folder: epath.Path, keep: int, every: int | None = None) -> None:
        """Without `every`, which counts steps, the time that a save takes sets the interval."""
        quiet.hide_repeated_errors()
        self._folder, self._every = folder, every
        self._saved_at, self._save_seconds = time.monotonic(), 0.0
        options = ocp.CheckpointManagerOptions(
            max_to_keep=keep,
            cleanup_tmp_directories=True,
            async_options=ocp.AsyncOptions(post_finalization_callback=self._note_end),
        )
        with writing(folder):
            self._manager = ocp.CheckpointManager(folder, options=options)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._writing():
            self._manager.close()  # waits for the last save

    def is_due(self, step: int) -> bool:
        """Every process must call this after each step. All get the main process's answer."""
        if self._every:
            return step % self._every == 0
        if hosts.is_distributed() and step % _AGREEING_STEPS:
            return False
        interval = max(_LEAST_SECONDS, self._save_seconds / _SHARE_OF_TIME)
        return bool(hosts.exchange("due" * (time.monotonic() - self._saved_at >= interval))[0])

    def _note_end(self) -> None:
        self._save_seconds = time.monotonic() - self._saved_at

    def save(self, step: int, state: TrainState) -> None:
        self._saved_at, self._save_seconds = time.monotonic(), math.inf  # until it has ended
        with self._writing():
            self._manager.save(step, args=ocp.args.StandardSave(_stored(state)), force=True)

    @contextlib.contextmanager
    def _writing(self) -> Iterator[None]:
        """Turns a failed save into a UserError. A background failure appears in the next call."""
        try:
            with writing(f"A checkpoint in {self._folder}"):
                yield
        except ValueError as error:  # TensorStore raises this for any storage failure
            raise UserError(
                f"A checkpoint could not be written to {self._folder} ({_cause(error)}). "
                "Check that it has room and can be written to, and run the command again."
            ) from error

    def resume(self, first: TrainState) -> TrainState:
        """Returns the newest checkpoint, from any mesh, sharded like `first`; if none, `first`."""
        step = self._manager.latest_step()
        if step is None:
            return first
        layout = jax.tree.map(ocp.utils.to_shape_dtype_struct, _stored(first))
        for array in jax.tree.leaves(first):
            array.delete()  # two states may not fit in memory
        try:
            restored = self._manager.restore(step, args=ocp.args.StandardRestore(layout))
        except Exception as error:  # Orbax and TensorStore have no common error type
            then = "resume from the one before" if self._manager.all_steps()[1:] else "start again"
            raise UserError(
                f"The checkpoint {self._folder}/{step} cannot be read: {_cause(error)}. "
                f"Restore it from a copy, or delete it to {then}."
            ) from error
        arrays = {name: restored[_stored_name(name)] for name in flatten.to_dict(first)}
        # The step donates its arrays, so the counters must not share a buffer.
        counts = {
            name: sharding.spread(np.array(array), array.sharding)
            for name, array in arrays.items()
            if name.endswith(".count")
        }
        return flatten.from_dict(first, arrays | counts)


def last_weights(folder: epath.Path, like: Any) -> tuple[int, Any]:
    """Returns the newest checkpoint's step and its model, on the host, whatever else it holds."""
    step = max(ocp.utils.checkpoint_steps(folder))
    shapes = {f"model.{name}": array for name, array in flatten.to_dict(like).items()}
    on_host = dict.fromkeys(shapes, ocp.RestoreArgs(restore_type=np.ndarray))
    wanted = ocp.args.PyTreeRestore(shapes, on_host, partial_restore=True)
    found = ocp.PyTreeCheckpointer().restore(folder / str(step) / "default", wanted)
    return step, flatten.from_dict(like, {n.removeprefix("model."): x for n, x in found.items()})


def _cause(error: BaseException) -> str:
    """Returns the first cause, without TensorStore's list of what it was doing."""
    *_, first = causes(error)
    text = re.split(r" \[[a-z_]+[ =\[]", str(first))[0].partition("\n")[0]
    if isinstance(first, json.JSONDecodeError) or text.startswith(("OUT_OF_RANGE", "DATA_LOSS")):
        return "one of its files is cut short or damaged"
    if text.startswith("NOT_FOUND") or isinstance(first, FileNotFoundError):
        return "one of its files is missing"
    return text if len(text) <= 200 else f"…{text[-200:]}"


def _stored(state: TrainState) -> dict[str, jax.Array]:
    return {_stored_name(name): array for name, array in flatten.to_dict(state).items()}


def _stored_name(name: str) -> str:
    """Returns `model.*`, Adam's `mu.*` or `nu.*`, `step` or `seed`, without Optax's nesting."""
    name = re.sub(r"^optimizer(\.\d+)*\.", "", name)
    return "step" if name == "count" else name
