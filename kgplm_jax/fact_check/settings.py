"""The settings of fact checking."""

from typing import Annotated

from kgplm_jax.config import (
    ModelName,
    Section,
    Seed,
    Share,
    means,
)


class FactCheckData(Section, frozen=True):
    path: Annotated[str, means("sentences (.txt or .jsonl), or facts in LAMA's layout")] = ""


class FactCheckSettings(Section, frozen=True, tag_field="job", tag="fact_check"):
    seed: Annotated[Seed, means("of the false statements")] = 0
    model: ModelName = ModelName(name="")
    data: FactCheckData = FactCheckData()
    threshold: Annotated[Share, means("a word is marked above this suspicion")] = 0.5
