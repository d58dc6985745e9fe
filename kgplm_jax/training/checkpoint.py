"""Saves and restores the training state with Orbax. Saves are atomic and run in the background."""

import contextlib
import re
from collections.abc import Iterator
from typing import Self

import jax
import orbax.checkpoint as ocp
from etils import epath

from data_prep.common.errors import UserError
from kgplm_jax.models import flatten
from kgplm_jax.training.step import TrainState


class Checkpoints:
    def __init__(self, folder: epath.Path, keep: int) -> None:
        options = ocp.CheckpointManagerOptions(max_to_keep=keep, cleanup_tmp_directories=True)
        self._manager = ocp.CheckpointManager(folder, options=options)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._writing():
            self._manager.close()  # waits for the last save

    def save(self, step: int, state: TrainState) -> None:
        with self._writing():
            self._manager.save(step, args=ocp.args.StandardSave(_stored(state)), force=True)

    @contextlib.contextmanager
    def _writing(self) -> Iterator[None]:
        """Turns a failed save into a UserError. A background failure appears in the next call."""
        try:
            yield
        except ValueError as error:  # TensorStore raises this for any storage failure
            raise UserError(
                f"A checkpoint could not be written to {self._manager.directory} "
                f"({str(error).partition(' [')[0]}). Make room there, and run the command again."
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
            raise UserError(
                f"The checkpoint {self._manager.directory}/{step} cannot be read "
                f"({str(error)[:120]}). If it is damaged, delete it to resume from the one before."
            ) from error
        arrays = {name: restored[_stored_name(name)] for name in flatten.to_dict(first)}
        # The step donates its arrays, so the counters must not share a buffer.
        counts = {name: array.copy() for name, array in arrays.items() if name.endswith(".count")}
        return flatten.from_dict(first, arrays | counts)


def _stored(state: TrainState) -> dict[str, jax.Array]:
    return {_stored_name(name): array for name, array in flatten.to_dict(state).items()}


def _stored_name(name: str) -> str:
    """Returns `model.*`, Adam's `mu.*` or `nu.*`, `step` or `seed`, without Optax's nesting."""
    name = re.sub(r"^optimizer(\.\d+)*\.", "", name)
    return "step" if name == "count" else name
