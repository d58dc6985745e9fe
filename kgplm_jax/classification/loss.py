"""The fine-tuning loss. GPT adds its language model's loss to the task's: L₃ = L₂ + λ · L₁."""

from dataclasses import dataclass

import jax.numpy as jnp
from jaxtyping import Array, PRNGKeyArray

from kgplm_jax.classification import classifier
from kgplm_jax.classification.tasks import TaskSpec
from kgplm_jax.classification.transformations import EncodedExample
from kgplm_jax.models.dropout import Seeds
from kgplm_jax.models.heads import CausalLM
from kgplm_jax.models.softmax import cross_entropy
from kgplm_jax.training.metrics import Mean, Metrics


@dataclass(frozen=True)
class FinetuneTask:
    spec: TaskSpec
    lm_weight: float
    shortest: int = 2  # tokens that every example has

    @property
    def loss_weights(self) -> dict[str, float]:
        return {"task_loss": 1.0} | ({"lm_loss": self.lm_weight} if self.lm_weight else {})

    def prepare(
        self, rows: EncodedExample, keys: PRNGKeyArray, lookups: object
    ) -> tuple[EncodedExample, dict[str, Array]]:
        return rows, {
            "task_loss": rows.extract[..., 0].sum(),
            "lm_loss": rows.extract.sum(),
            "tokens": (rows.segments > 0).sum(),
        }

    def measure(
        self,
        model: classifier.Classifier,
        rows: EncodedExample,
        lookups: object,
        seeds: Seeds | None,
    ) -> Metrics:
        hidden, scores = classifier.run(model, rows, seeds, self.shortest)
        outputs = classifier.combine(scores, rows.extract, self.spec.kind == "multiple_choice")
        is_end = rows.extract[..., 0]
        if self.spec.graded:
            metrics: Metrics = {"task_loss": Mean.of((outputs[..., 0] - rows.label) ** 2, is_end)}
        else:
            labels = rows.label.astype(jnp.int32)
            losses, _ = cross_entropy(outputs, labels)
            metrics = {"task_loss": Mean.of(losses, is_end)}
            metrics["task_accuracy"] = Mean.of(outputs.argmax(-1) == labels, is_end)
        if self.lm_weight and isinstance(model, CausalLM) and hidden is not None:
            next_tokens = jnp.roll(classifier.as_rows(rows.tokens), -1, axis=1)
            losses, _ = cross_entropy(model.predict(hidden), next_tokens)
            total = (losses * classifier.as_rows(rows.lm_weights)).sum()
            metrics["lm_loss"] = Mean(total, rows.extract.sum(dtype=jnp.float32))
        return metrics
