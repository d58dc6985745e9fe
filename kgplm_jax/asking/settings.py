"""The settings of `ask`."""

from typing import Annotated

from kgplm_jax.config import ModelName, Section, means


class AskData(Section, frozen=True):
    path: Annotated[str, means("questions or cloze sentences: one a line, or a table")] = ""
    column: Annotated[str, means("the column to ask; default: sentence, or else question")] = ""
    documents: Annotated[
        str, means("documents, a corpus or a teach run to read the answers in; default: memory")
    ] = ""


class ReaderConfig(Section, frozen=True):
    name: Annotated[str, means("a model fine-tuned on SQuAD 2.0 that reads the documents")] = (
        "deepset/roberta-base-squad2"
    )
    ranker: Annotated[str, means("a cross-encoder that ranks the passages which were found")] = (
        "cross-encoder/ms-marco-MiniLM-L6-v2"
    )


class AskSettings(Section, frozen=True, tag_field="job", tag="ask"):
    model: ModelName = ModelName()
    data: AskData = AskData()
    reader: ReaderConfig = ReaderConfig()
