"""The settings of `ask`."""

from typing import Annotated

from kgplm_jax.config import ModelName, Section, means


class AskData(Section, frozen=True):
    path: Annotated[str, means("questions or cloze sentences: one a line, or a table")] = ""
    column: Annotated[str, means("the column to ask; default: sentence, or else question")] = ""


class AskSettings(Section, frozen=True, tag_field="job", tag="ask"):
    model: ModelName = ModelName()
    data: AskData = AskData()
