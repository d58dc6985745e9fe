"""Adds the recipe to the paper's step: span masking, frozen weights, replay and damping."""

import dataclasses
from collections.abc import Callable, Sequence

import numpy as np

from kgplm_jax.huggingface import weights
from kgplm_jax.huggingface.pretrained import Pretrained
from kgplm_jax.inputs import TrainingSet
from kgplm_jax.models.heads import KgPLM
from kgplm_jax.pretraining import training
from kgplm_jax.teaching.masking import mask_spans
from kgplm_jax.teaching.retention import general_text, lookalikes, recipe
from kgplm_jax.teaching.rows import StatementRows
from kgplm_jax.teaching.settings import RecipeSettings
from kgplm_jax.training.setup import Devices, Workload


@dataclasses.dataclass(frozen=True)
class Recipe(training.Variant):
    config: RecipeSettings
    general: Sequence[str] = ()  # ordinary sentences
    rows: StatementRows | None = None
    names: Sequence[str] = ()  # of the statements
    reference: Pretrained | None = None

    def objective(self, work: Workload) -> Workload:
        if self.config.objective.masking != "spans":
            return work
        return dataclasses.replace(work, task=dataclasses.replace(work.task, mask=mask_spans))  # type: ignore[type-var]

    def step(self, work: Workload, data: TrainingSet, start: KgPLM | None) -> Workload:
        tokenizer = data.source.tokenizer
        texts = general_text.weighted(self.general, tokenizer)
        if start and texts and self.rows and self.rows.is_asking:
            embeddings = np.asarray(start.encoder.words[...])
            pools = lookalikes.other_names(self.names, self.general, tokenizer, embeddings)
            texts += lookalikes.draw(self.rows, self.general, pools, tokenizer.mask_token_id)
            texts = [texts[n] for n in np.random.default_rng(0).permutation(len(texts))]
        if start and self.reference:
            start = weights.load(self.reference, work.setup.compute, work.setup.sizes)
        return recipe.apply(work, self.config.retention, data.source, start, texts)

    def result(self, start: KgPLM) -> Callable[[KgPLM], KgPLM]:
        return recipe.mixer(start, self.config.retention)


def workload(config: RecipeSettings, data: TrainingSet, devices: Devices) -> Workload:
    """Returns the step, with shapes in place of what the retention keys compute."""
    own = Recipe(config)
    return own.step(own.objective(training.workload(config, data, devices)), data, None)
