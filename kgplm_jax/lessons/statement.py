"""A statement: one fact in several wordings, each of them text with spans."""

import itertools
import re
from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

from data_prep.documents.document import Span

AFTER_CONTEXT = ""  # this empty part ends the title and the headings in front of a wording
FUNCTION_WORD = 900  # at least so many mentions in a million words
NAME_WORDS = 6  # at most, in a title or a cell that counts as one name


class MarkedSpan(NamedTuple):
    text: str
    entity: str = ""
    type: str = ""

    @classmethod
    def of(cls, text: str, span: Span) -> "MarkedSpan":
        return cls(" ".join(text.split()), span.entity, min(span.types, default=""))

    @classmethod
    def name(cls, text: str) -> "MarkedSpan":
        return cls(text := " ".join(text.split()), text, "name")


Wording = tuple[str | MarkedSpan, ...]  # plain text and spans, in order
Status = Literal["new", "kept", "corrected"]


class Context(NamedTuple):
    """Whatever a sentence stands under. It may limit the sentence, or deny it."""

    headings: tuple[Wording, ...] = ()  # the title first
    leads: tuple[Wording, ...] = ()  # the sentences that lead up to it

    def around(self, own: Wording) -> Wording:
        """Puts the headings in front, and then the leads. None is repeated."""
        text, front = text_of(own), list[str | MarkedSpan]()
        for each in self.headings:
            if not re.search(rf"(?<!\w){re.escape(text_of(each))}(?!\w)", text):
                front += [", "] * bool(front) + [*each]
        front += [": "] * bool(front)
        for each in self.leads:
            front += [*each, " " if text_of(each).endswith(tuple(":.!?")) else ": "]
        return (*front, AFTER_CONTEXT, *own) if front else own


class Statement(NamedTuple):
    document: str  # its file, within `data.path`
    wordings: tuple[Wording, ...]
    is_paraphrased: bool = False  # a person or a model wrote the wordings, and not the document
    status: Status = "new"  # beside the earlier lesson
    answer: str = ""  # if it has one, each wording is a question, this span and a full stop
    context: Context | None = None  # of a sentence of the documents that are being read


def text_of(parts: Iterable[str | MarkedSpan]) -> str:
    return "".join(part if isinstance(part, str) else part.text for part in parts)


def spans_of(wording: Wording) -> list[MarkedSpan]:
    return [part for part in wording if isinstance(part, MarkedSpan)]


def split_context(wording: Wording) -> tuple[Wording, Wording]:
    """Returns the title and headings in front, and the wording's own sentence."""
    at = wording.index(AFTER_CONTEXT) + 1 if AFTER_CONTEXT in wording else 0
    return wording[:at], wording[at:]


def wording_of(text: str, spans: Sequence[Span]) -> Wording:
    edges = [0, *(at for span in spans for at in (span.start, span.end)), len(text)]
    pieces = [re.sub(r"\s+", " ", text[a:b]) for a, b in itertools.pairwise(edges)]
    pieces[0] = pieces[0].lstrip()
    pieces[-1] = pieces[-1].rstrip()
    parts = (MarkedSpan.of(x, spans[n // 2]) if n % 2 else x for n, x in enumerate(pieces))
    return tuple(filter(None, parts))
