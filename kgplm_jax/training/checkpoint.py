"""Saving and restoring the training state with Orbax: atomic, and in the background."""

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
        """A save that failed in the background is reported by the next call."""
        try:
            yield
        except ValueError as error:  # TensorStore's, for any fault of the storage
            raise UserError(
                f"A checkpoint could not be written to {self._manager.directory} "
                f"({str(error).partition(' [')[0]}). Make room there, and run the command again."
            ) from error

    def resume(self, first: TrainState) -> TrainState:
        """The newest state, laid out like `first` whatever mesh wrote it; or else `first`."""
        step = self._manager.latest_step()
        if step is None:
            return first
        layout = jax.tree.map(ocp.utils.to_shape_dtype_struct, _stored(first))
        for array in jax.tree.leaves(first):
            array.delete()  # two states may not fit
        try:
            restored = self._manager.restore(step, args=ocp.args.StandardRestore(layout))
        except Exception as error:  # Orbax and TensorStore share no narrower type
            raise UserError(
                f"The checkpoint {self._manager.directory}/{step} cannot be read "
                f"({str(error)[:120]}). If it is damaged, delete it to resume from the one before."
            ) from error
        arrays = {name: restored[_stored_name(name)] for name in flatten.to_dict(first)}
        # The step donates each array, so no two may be the same.
        counts = {name: array.copy() for name, array in arrays.items() if name.endswith(".count")}
        return flatten.from_dict(first, arrays | counts)


def _stored(state: TrainState) -> dict[str, jax.Array]:
    return {_stored_name(name): array for name, array in flatten.to_dict(state).items()}


def _stored_name(name: str) -> str:
    """`model.*`, Adam's `mu.*` and `nu.*`, `step` and `seed`, however Optax nests its state."""
    name = re.sub(r"^optimizer(\.\d+)*\.", "", name)
    return "step" if name == "count" else name
