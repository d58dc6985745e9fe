"""The settings of ranking and of the ParaRel probe."""

from typing import Annotated

from kgplm_jax.config import Count, ModelName, Section, Seed, means
from kgplm_jax.inference.statements import Score

Sample = Annotated[Count | None, means("score this many random facts of each set; none: all")]
SampleSeed = Annotated[Seed, means("random seed for data.sample")]


class RankData(Section, frozen=True):
    path: Annotated[str, means("BEAR's folder, or facts: tables, JSON Lines or LAMA's folders")] = (
        ""
    )
    answers: Annotated[str, means("a list of possible answers; default: a relation's objects")] = ""
    lite: Annotated[bool, means("keep only BEAR-big's facts in bear_lite_indices.json")] = False
    sample: Sample = None
    corpus: Annotated[str, means("a corpus that withholds half of these facts, to score both")] = ""


class RankSettings(Section, frozen=True, tag_field="job", tag="rank"):
    seed: SampleSeed = 0
    model: ModelName = ModelName()
    data: RankData = RankData()
    score: Annotated[
        Score, means("statement: all tokens, as in BEAR; answer and span: cheaper, the answer's")
    ] = "statement"
    baseline: Annotated[str, means("with data.corpus: the starting model's rank workdir")] = ""

    def idle_keys(self) -> set[str]:
        return set() if self.data.corpus else {"baseline"}


class ParaRelData(Section, frozen=True):
    path: Annotated[str, means("facts, such as the TREx folder of LAMA")] = ""
    templates: Annotated[str, means("ParaRel's patterns: a file for each relation")] = ""
    sample: Sample = None


class ParaRelSettings(Section, frozen=True, tag_field="job", tag="pararel"):
    seed: SampleSeed = 0
    model: ModelName = ModelName()
    data: ParaRelData = ParaRelData()
