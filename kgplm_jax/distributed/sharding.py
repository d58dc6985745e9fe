"""The device mesh, and how arrays are sharded over it.

A batch's rows are sharded over both axes. Weights and optimizer state are sharded over `fsdp` and
replicated over `data`.
"""

import operator
from collections.abc import Callable
from typing import Any, TypeVar

import jax
import numpy as np
from jax.experimental import mesh_utils
from jax.sharding import AxisType, Mesh, NamedSharding
from jax.sharding import PartitionSpec as P

from data_prep.common.errors import UserError

Tree = TypeVar("Tree")

_AXES = ("data", "fsdp")
ROWS = P(_AXES)
GPU_PLATFORMS = ("gpu", "cuda")  # JAX uses both names


def make_mesh(fsdp: int, devices: list[Any] | None = None) -> Mesh:
    devices = devices or jax.devices()
    if len(devices) % fsdp:
        raise UserError(f"mesh.fsdp is {fsdp}: set it to a divisor of {len(devices)}, the devices.")
    shape = (len(devices) // fsdp, fsdp)
    # jax.make_mesh refuses GPUs on several hosts, and some shapes on a v6e.
    grid = mesh_utils.create_device_mesh(shape, devices, allow_split_physical_axes=True)
    return Mesh(grid, _AXES, axis_types=(AxisType.Auto,) * 2)


def of_weights(tree: Any, mesh: Mesh) -> Any:
    """Shards each matrix along its longest axis that divides evenly. Vectors are replicated."""

    def choose(array: Any) -> NamedSharding:
        even = [axis for axis, size in enumerate(array.shape) if size % mesh.shape["fsdp"] == 0]
        if array.ndim < 2 or not even:
            return NamedSharding(mesh, P())
        longest = max(even, key=lambda axis: array.shape[axis])
        return NamedSharding(mesh, P(*[None] * longest, "fsdp"))

    return jax.tree.map(choose, tree)


def spread(tree: Tree, layout: Any) -> Tree:
    """Puts arrays on the devices. Every process has the full arrays, and places its own shards."""

    def put(array: Any, where: NamedSharding) -> jax.Array:
        return jax.make_array_from_callback(array.shape, where, np.asarray(array).__getitem__)

    return jax.tree.map(put, tree, jax.tree.broadcast(layout, tree))


def shapes(tree: Any, layout: Any, *rows: int) -> Any:
    """Returns abstract arrays, sharded as `spread` would shard them. `rows` adds a first axis."""

    def shape(array: Any, where: NamedSharding) -> jax.ShapeDtypeStruct:
        return jax.ShapeDtypeStruct((*rows, *array.shape), array.dtype, sharding=where)

    return jax.tree.map(shape, tree, jax.tree.broadcast(layout, tree))


def platform() -> str:
    """Returns the platform that is being compiled for, which need not be available."""
    device = jax.sharding.get_abstract_mesh().abstract_device
    return device.platform if device else jax.default_backend()


def by_row(tree: Tree) -> Tree:
    """Keeps activations sharded by row. Otherwise the compiler shards them like the weights."""
    if jax.sharding.get_abstract_mesh().empty:
        return tree
    return jax.lax.with_sharding_constraint(tree, ROWS)


def on_own_rows(function: Callable[..., Any], *shared: Any, axis: int = 0) -> Callable[..., Any]:
    """Wraps `function(*shared, *rows)` so that each device runs it on its own rows along `axis`."""

    def run(*rows: Any) -> Any:
        if jax.sharding.get_abstract_mesh().empty:
            return function(*shared, *rows)
        own = P(*[None] * axis, _AXES)
        specs = (P(),) * len(shared) + (own,) * len(rows)
        mapped = jax.shard_map(function, in_specs=specs, out_specs=own, check_vma=False)
        return mapped(*shared, *rows)

    return run


def look_up(table: jax.Array, ids: jax.Array) -> jax.Array:
    """Returns `table[ids]`, in a form in which a tied embedding's gradient is exchanged once.

    Otherwise XLA exchanges the output layer's gradient, adds the lookup's, and exchanges it again.
    """
    mesh = jax.sharding.get_abstract_mesh()
    # With FSDP, the devices exchange the rows that they look up. One device would copy the table.
    if mesh.shape.get("fsdp", 1) > 1 or mesh.size == 1:
        return table[ids]
    return on_own_rows(operator.getitem, table)(ids)
