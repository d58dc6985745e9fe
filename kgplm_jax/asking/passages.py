"""Cuts documents into passages, each of which keeps what it stands under."""

import itertools
import re
from collections.abc import Iterator
from typing import NamedTuple

from data_prep.documents import leads
from data_prep.documents.document import Document
from data_prep.matching import asked_spans

_PASSAGE, _CONTEXT, _LONGEST = 450, 200, 1000  # characters; the last is of a sentence
_PIECE = re.compile(rf"(?s).{{1,{_LONGEST}}}(?= |$)|.{{1,{_LONGEST}}}")


class Source(NamedTuple):
    sentence: str
    file: str


class Passage(NamedTuple):
    file: str
    context: str  # its title, headings and tab, and what leads up to its first sentence
    sentences: tuple[str, ...]

    @property
    def text(self) -> str:
        """A list's items and a table's rows get full stops, so that they do not run together."""
        return (self.context + "".join(map(_ended, self.sentences))).strip()

    def source_at(self, offset: int) -> Source:
        """Returns the sentence, or the context, at an offset in `text`."""
        if offset < len(self.context):
            return Source(self.context.rstrip(":"), self.file)
        ends = itertools.accumulate(len(_ended(each)) for each in self.sentences[:-1])
        start = len(self.context) or -1
        return Source(self.sentences[sum(start + end <= offset for end in ends)], self.file)


def of(document: Document, language: str) -> Iterator[Passage]:
    title, sentences = asked_spans.title_of(document), list(document.sentences(language))
    pairs = zip(sentences, leads.of(sentences), strict=True)
    for headings, section in itertools.groupby(pairs, lambda pair: pair[0].headings):
        above, found, room = dict.fromkeys([title, *headings]), list[Passage](), 0
        for sentence, own_leads in (each for each in section if each[0].text not in above):
            for piece in _PIECE.findall(" ".join(sentence.text.split())):
                if (room := room - len(piece)) >= 0:
                    found[-1] = found[-1]._replace(sentences=(*found[-1].sentences, piece))
                else:
                    lead = (each for each in own_leads if each != sentence.text)
                    context = f"{_joined(above)} {_joined(lead)}".strip()
                    found.append(Passage(document.source, context, (piece,)))
                    room = _PASSAGE - len(piece)
        yield from found


def _joined(texts: Iterator[str] | dict[str, None]) -> str:
    return "".join(f"{' '.join(x.split()).rstrip('.:')}: " for x in texts if x)[-_CONTEXT:].strip()


def _ended(sentence: str) -> str:
    return f" {sentence}{'.' * (sentence[-1] not in '.!?:')}"
