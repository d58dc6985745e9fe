"""The settings of fact checking."""

from typing import Annotated, Literal

from msgspec import Meta

from kgplm_jax.asking.settings import ReaderConfig
from kgplm_jax.config import ModelName, Section, Seed, Share, means


class FactCheckData(Section, frozen=True):
    path: Annotated[str, means("sentences or facts: text, tables or JSON Lines")] = ""
    corpus: Annotated[str, means("documents, a corpus or a teach run: the evidence")] = ""
    names: Annotated[
        str, means("a list of names, with their types and aliases if you have them")
    ] = ""
    labelled: Annotated[str, means("true and false statements, or facts, to calibrate on")] = ""
    language: Annotated[str, means("the language of the stop words, as an ISO 639-1 code")] = "en"


class CheckingReaderConfig(ReaderConfig, frozen=True):
    entailment: Annotated[
        str, means("a model fine-tuned on MNLI that decides what a sentence says; empty: none")
    ] = "FacebookAI/roberta-large-mnli"


class FactCheckSettings(Section, frozen=True, tag_field="job", tag="fact_check"):
    seed: Annotated[Seed, means("random seed for making false statements from facts")] = 0
    model: ModelName = ModelName(name="")
    data: FactCheckData = FactCheckData()
    reader: CheckingReaderConfig = CheckingReaderConfig()
    threshold: Annotated[Share, means("words with a higher suspicion (0 to 1) are marked")] = 0.5
    method: Annotated[
        Literal["auto", "discriminator", "likelihood"],
        means("what marks words; auto is likelihood"),
    ] = "auto"
    confidence: Annotated[
        float, Meta(ge=0.5, le=1), means("the probability that a verdict needs")
    ] = 0.8
