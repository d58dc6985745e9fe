"""The settings of fact checking."""

from typing import Annotated

from kgplm_jax.config import ModelName, Section, Seed, Share, means


class FactCheckData(Section, frozen=True):
    path: Annotated[str, means("sentences or facts: text, tables or JSON Lines")] = ""


class FactCheckSettings(Section, frozen=True, tag_field="job", tag="fact_check"):
    seed: Annotated[Seed, means("random seed for making false statements from facts")] = 0
    model: ModelName = ModelName(name="")
    data: FactCheckData = FactCheckData()
    threshold: Annotated[Share, means("words with a higher suspicion (0 to 1) are marked")] = 0.5
