"""KgPLM's discriminator, for a decoder: each name must also beat the one that K-Replace draws.

Both names are scored from the states of the true text, so a step costs no second pass.
"""

from dataclasses import dataclass

import jax
import jax.numpy as jnp

from kgplm_jax import Mean, NextTokenTask
from kgplm_jax.pretraining.corruption import fake_names
from kgplm_jax.pretraining.next_token import following, has_next


@dataclass(frozen=True)
class AgainstSwappedNames(NextTokenTask):
    @property
    def loss_weights(self):
        return super().loss_weights | {"swap_loss": self.objective.discriminator_weight}

    def prepare(self, rows, keys, lookups):
        swapped = following(jax.vmap(fake_names, (0, 0, None))(keys, rows, lookups.table))
        used = has_next(rows) & (swapped != following(rows.tokens))
        _, counts = super().prepare(rows, keys, lookups)
        return (rows, swapped, used), counts | {"swap_loss": used.sum()}

    def measure(self, model, examples, lookups, seeds):
        rows, swapped, used = examples
        hidden, words = model.decoder(rows.tokens, rows.segments, seeds), model.decoder.output_layer
        margins = jnp.einsum("blw,blw->bl", hidden, words[following(rows.tokens)] - words[swapped])
        swap_loss = Mean.of(jax.nn.softplus(-margins), used)
        return self.of_states(model, hidden, rows) | {"swap_loss": swap_loss}
