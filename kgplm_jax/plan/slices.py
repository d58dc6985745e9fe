"""TPU slices, by their Google Cloud names."""

from typing import Any, NamedTuple

from data_prep.common.errors import UserError


class Slice(NamedTuple):
    topology: str
    chip_bytes: int
    chip_config: str = "default"


_FLAT = {4: "2x2", 8: "2x4", 16: "4x4", 32: "4x8", 64: "8x8", 128: "8x16", 256: "16x16"}
_V4 = {8: "2x2x1", 16: "2x2x2", 32: "2x2x4", 64: "2x4x4"}  # v4 names count cores, two per chip

SLICES = {
    **{f"v4-{n}": Slice(f"v4:{shape}", 32 * 10**9, "megacore") for n, shape in _V4.items()},
    **{f"v5e-{n}": Slice(f"v5e:{shape}", 16 * 10**9) for n, shape in _FLAT.items()},
    **{f"v6e-{n}": Slice(f"v6e:{shape}", 32 * 10**9) for n, shape in _FLAT.items()},
}


def find(name: str) -> Slice:
    if found := SLICES.get(name.strip().lower().replace("v5litepod", "v5e")):
        return found
    raise UserError(f"--slice cannot be {name}. Use one of: {', '.join(SLICES)}.")


def devices(of: Slice) -> list[Any]:
    """Returns placeholder devices for the TPU compiler. Nothing can run on them."""
    from jax.experimental import topologies

    return topologies.get_topology_desc(of.topology, "tpu", chip_config_name=of.chip_config).devices
