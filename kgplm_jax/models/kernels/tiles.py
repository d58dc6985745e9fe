"""Cuts a row into tiles, so that local attention scores only pairs of tokens that are close."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Shaped

Row = Shaped[Array, "batch heads length size"]
Tiled = Shaped[Array, "batch heads *tiles positions size"]


class Tiles(NamedTuple):
    """A tile of `window` queries needs only its own keys, and those of the two tiles beside it.

    Without a window, or in a row of at most three tiles, the row stays whole. Its queries may then
    begin at `first`.
    """

    length: int
    window: int | None
    first: int = 0

    @property
    def size(self) -> int:
        """The queries in one tile, or 0 if the row stays whole."""
        return self.window if self.window and 3 * self.window < self.length else 0

    @property
    def keys(self) -> int:
        """The keys that each query is scored against."""
        return 3 * self.size or self.length

    def of_queries(self, row: Row) -> Tiled:
        """Cuts the row into tiles. The last one is padded with zeros."""
        if not self.size:
            return row[:, :, self.first :]
        padded = jnp.pad(row, [(0, 0), (0, 0), (0, -self.length % self.size), (0, 0)])
        return padded.reshape(*row.shape[:2], -1, self.size, row.shape[-1])

    def of_keys(self, row: Row) -> Tiled:
        """Returns each tile joined with its two neighbours. Beyond the row there are zeros."""
        if not self.size:
            return row
        tiles = jnp.pad(self.of_queries(row), [(0, 0), (0, 0), (1, 1), (0, 0), (0, 0)])
        return jnp.concatenate([tiles[:, :, :-2], tiles[:, :, 1:-1], tiles[:, :, 2:]], axis=3)

    def join_queries(self, tiles: Tiled) -> Row:
        """Undoes `of_queries`. Before `first` there are zeros."""
        if not self.size:
            return jnp.pad(tiles, [(0, 0), (0, 0), (self.first, 0), (0, 0)])
        return tiles.reshape(*tiles.shape[:2], -1, tiles.shape[-1])[:, :, : self.length]

    def sum_keys(self, tiles: Tiled) -> Row:
        """Adds up the copies that `of_keys` makes of each position, as a gradient needs."""
        row = jax.ShapeDtypeStruct((*tiles.shape[:2], self.length, tiles.shape[-1]), tiles.dtype)
        return jax.linear_transpose(self.of_keys, row)(tiles)[0]

    def distances(self) -> Shaped[Array, "queries keys"]:
        """Returns how far each key of a tile lies after each of its queries."""
        queries = jnp.arange(self.first, self.size or self.length)
        keys = jnp.arange(-self.size, 2 * self.size or self.length)
        return keys - queries[:, None]
