"""GPT's pre-training objective, L₁: predict each token from the tokens before it."""

import jax.numpy as jnp
from jaxtyping import Array, PRNGKeyArray

from data_prep.corpus import Row
from kgplm_jax.models.dropout import Seeds
from kgplm_jax.models.heads import GPT
from kgplm_jax.models.softmax import cross_entropy
from kgplm_jax.training.metrics import Mean, Metrics, Perplexity


class CausalLMTask:
    @property
    def loss_weights(self) -> dict[str, float]:
        return {"lm_loss": 1.0}

    def prepare(
        self, rows: Row, keys: PRNGKeyArray, lookups: object
    ) -> tuple[Row, dict[str, Array]]:
        """Treats each row as one continuous text, even if it holds several articles."""
        real = rows.segments > 0
        counts = {"lm_loss": real[:, 1:].sum(), "tokens": real.sum()}
        return rows._replace(segments=real.astype(jnp.int32)), counts

    def measure(self, model: GPT, rows: Row, lookups: object, seeds: Seeds | None) -> Metrics:
        hidden = model.decoder(rows.tokens, rows.segments, seeds)
        losses, _ = cross_entropy(model.predict(hidden[:, :-1]), rows.tokens[:, 1:])
        loss = Mean.of(losses, rows.segments[:, 1:] > 0)
        return {"lm_loss": loss, "perplexity": Perplexity(*loss)}
