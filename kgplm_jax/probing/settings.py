"""The settings of the LAMA probe."""

from typing import Annotated, Literal

from kgplm_jax.config import ModelName, Section, means


class LamaData(Section, frozen=True):
    path: Annotated[str, means("facts: tables, JSON Lines or LAMA's folders")] = ""
    uhn: Annotated[bool, means("add the UHN subsets of T-REx and Google-RE if missing")] = True
    corpus: Annotated[str, means("a corpus that withholds half of these facts, to score both")] = ""


class RankingConfig(Section, frozen=True):
    stop_words: Annotated[
        Literal["drop", "keep"], means("whether stop words are candidates for one-token answers")
    ] = "drop"
    vocabulary: Annotated[str, means("a file that lists the candidate words, one per line")] = ""


class LamaSettings(Section, frozen=True, tag_field="job", tag="lama"):
    model: ModelName = ModelName()
    data: LamaData = LamaData()
    ranking: RankingConfig = RankingConfig()
    baseline: Annotated[str, means("the starting model's probe, to chart it and count gains")] = ""
