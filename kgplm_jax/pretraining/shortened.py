"""Masks whole spans in a text from which many other tokens were deleted. Not in the paper.

A model that always sees a name in the same sentence learns to recite it from the words around it.
With those words gone, it can only recall it from the other names, which is how a fact is asked.
The encoder reads only what is left, so the step is that much cheaper.
"""

from dataclasses import dataclass
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Int, PRNGKeyArray

from data_prep.corpus import Row
from kgplm_jax.distributed import sharding
from kgplm_jax.models.architecture import Architecture
from kgplm_jax.models.dropout import Seeds
from kgplm_jax.models.heads import KgPLM
from kgplm_jax.pretraining.corruption import Corrupted, Lookups, Vocabulary
from kgplm_jax.pretraining.kgplm import PretrainingTask, generator_loss, picks
from kgplm_jax.pretraining.masking import select_spans
from kgplm_jax.pretraining.selection import Selection, budget
from kgplm_jax.training.metrics import Metrics


class Shortened(NamedTuple):
    rows: Row
    masked: Corrupted


@dataclass(frozen=True)
class ShortenedTask(PretrainingTask):
    @property
    def loss_weights(self) -> dict[str, float]:
        return {"generator_loss": 1.0}

    def flops(self, sizes: Architecture, length: int) -> float:
        kept = budget(self.objective.keep_ratio, length)
        return (
            sizes.pass_flops(kept, budget(self.objective.mask_ratio, kept) / kept) * kept / length
        )

    def prepare(
        self, rows: Row, keys: PRNGKeyArray, lookups: Lookups
    ) -> tuple[Shortened, dict[str, Array]]:
        each_row = jax.vmap(self._shortened, (None, 0, 0))
        examples = sharding.on_own_rows(each_row, lookups.vocabulary)(rows, keys)
        masked = examples.masked.selection.tokens
        return examples, {"generator_loss": masked.sum(), "tokens": (rows.segments > 0).sum()}

    def measure(
        self, model: KgPLM, examples: Shortened, lookups: Lookups, seeds: Seeds | None
    ) -> Metrics:
        rows, masked = examples
        positions = picks(masked, self.objective.mask_ratio)
        hidden = model.encoder(masked.tokens, rows.segments, seeds, positions)
        return generator_loss(model.predict(hidden), rows, positions)

    def _shortened(self, vocabulary: Vocabulary, row: Row, key: PRNGKeyArray) -> Shortened:
        objective, length = self.objective, len(row.tokens)
        size, (mask_key, keep_key) = budget(objective.keep_ratio, length), jax.random.split(key)
        ordinary, segments = vocabulary.ordinary(row), jnp.asarray(row.segments)
        span_ids = jnp.where(ordinary, row.span_ids, -1)
        ratio = budget(objective.mask_ratio, size) / length
        masked = select_spans(mask_key, span_ids, segments, ratio, objective.mask_span_probability)
        kept = _kept(keep_key, span_ids, segments, masked, ~ordinary, size)
        (places,) = jnp.nonzero(kept, size=size, fill_value=length)

        def taken(values: Array, fill: int) -> Array:
            return jnp.asarray(values).at[places].get(mode="fill", fill_value=fill)

        tokens, masked = taken(row.tokens, 0), taken(masked, False)
        short = Row(tokens, taken(segments, 0), taken(span_ids, -1), *jnp.full((2, size), -1))
        corrupted = jnp.where(masked, vocabulary.mask_id, tokens)
        return Shortened(short, Corrupted(corrupted, Selection(masked, masked)))


def _kept(
    key: PRNGKeyArray,
    span_ids: Int[Array, " length"],
    segments: Int[Array, " length"],
    masked: Bool[Array, " length"],
    special: Bool[Array, " length"],
    size: int,
) -> Bool[Array, " length"]:
    """Keeps up to `size` tokens, in order of a random priority that a span's tokens share.

    First come the masked spans, the special tokens, and one other span of each segment as a cue.
    Other spans tend to outrank words, and each segment keeps another share of its words. A segment
    with nothing masked is left out.
    """
    (length,) = span_ids.shape
    of_span, of_token, of_segment = jax.random.uniform(key, (3, length + 1))
    visible = (span_ids >= 0) & ~masked
    priority = jnp.where(visible, of_span[span_ids], of_token[:length] * of_segment[segments])
    best = jax.ops.segment_max(jnp.where(visible, priority, 0), segments, length + 1)[segments]
    priority = jnp.where(visible & (priority == best), 1 + priority, priority)
    priority = jnp.where(masked | special, 2 + of_segment[segments], priority)
    has_masks = jax.ops.segment_max(masked, segments, length + 1)[segments]
    priority = jnp.where(has_masks, priority, -1)
    first_left_out = jnp.sort(jnp.append(priority, -1), descending=True)[size]
    return priority > first_left_out
