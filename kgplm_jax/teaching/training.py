"""Adds the recipe to the paper's step: span masking, frozen weights, replay and damping."""

import dataclasses
from collections.abc import Callable, Sequence

from kgplm_jax.inputs import TrainingSet
from kgplm_jax.models.heads import KgPLM
from kgplm_jax.pretraining import training
from kgplm_jax.teaching.masking import mask_spans
from kgplm_jax.teaching.retention import recipe
from kgplm_jax.teaching.settings import RecipeSettings
from kgplm_jax.training.setup import Devices, Workload


@dataclasses.dataclass(frozen=True)
class Recipe(training.Variant):
    config: RecipeSettings
    general: Sequence[str] = ()  # ordinary sentences

    def objective(self, work: Workload) -> Workload:
        if self.config.objective.masking != "spans":
            return work
        return dataclasses.replace(work, task=dataclasses.replace(work.task, mask=mask_spans))  # type: ignore[type-var]

    def step(self, work: Workload, data: TrainingSet, start: KgPLM | None) -> Workload:
        return recipe.apply(work, self.config.retention, data.source, start, self.general)

    def result(self, start: KgPLM) -> Callable[[KgPLM], KgPLM]:
        return recipe.mixer(start, self.config.retention)


def workload(config: RecipeSettings, data: TrainingSet, devices: Devices) -> Workload:
    """Returns the step, with shapes in place of what the retention keys compute."""
    own = Recipe(config)
    return own.step(own.objective(training.workload(config, data, devices)), data, None)
