"""Tokenizes each wording once, and makes training examples of it. No example loses a word."""

import bisect
import functools
import itertools
import random
from array import array
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from data_prep.common.tokenizer import for_plain_text
from kgplm_jax.asking import names
from kgplm_jax.huggingface.pretrained import Pretrained
from kgplm_jax.inference import masked_texts
from kgplm_jax.lessons.statement import MarkedSpan, Wording, split_context, text_of

_AT_ONCE = 4096
# The chance of each form.
_BEGUN = 0.3  # an answer of open length has its first tokens given, as a search would give them
_OTHER_SPAN = 0.5
_UNSPACED, _LONGER = 0.4, 2  # an example may get so many tokens longer that way


class Place(NamedTuple):
    start: int
    stop: int
    span: MarkedSpan


class Encoded(NamedTuple):
    """Tokens, with the special ones, and where the spans are among them."""

    ids: array
    places: list[Place]
    context: int = 0  # how many of the places are in the title and the headings


class Examples:
    def __init__(self, source: Pretrained) -> None:
        self._backend = for_plain_text(tokenizer := source.tokenizer)
        self.mask = array("i", [] if source.mask_id is None else [source.mask_id])
        self._end = array("i", [names.end_token(tokenizer)])
        self._spelt: dict[str, array] = {}
        self._with_places = functools.partial(_with_places, takes_space=source.is_decoder)

    @property
    def most_added(self) -> int:
        """How many tokens an example may have beyond those of its wording."""
        return names.MASKS + 3 + _LONGER

    def encode(self, wordings: Sequence[Wording], space: str) -> Iterator[Encoded]:
        """After a leading `space`, a name has the same tokens at the start as inside a text."""
        for start in range(0, len(wordings), _AT_ONCE):
            part = wordings[start : start + _AT_ONCE]
            encodings = self._backend.encode_batch([space + text_of(each) for each in part])
            yield from map(self._with_places, part, encodings, itertools.repeat(len(space)))

    def spelt(self, name: str, space: str = " ") -> array:
        if (text := space + name) not in self._spelt:
            self._spelt[text] = self._tokens(text)
        return self._spelt[text]

    def varied(self, of: Encoded, answer: int, draws: random.Random) -> Encoded:
        """At times, gives the other names the tokens that they have with no space before them."""
        if draws.random() >= _UNSPACED:
            return of
        ids, places, at = array("i"), [], 0
        for number, (start, stop, span) in enumerate(of.places):
            is_varied = number != answer and span.type == "name"
            own = self.spelt(span.text, "") if is_varied else None
            ids += of.ids[at:start]
            own = own or of.ids[start:stop]
            places.append(Place(len(ids), len(ids) + len(own), span))
            ids, at = ids + own, stop
        ids += of.ids[at:]
        return Encoded(ids, places, of.context) if len(ids) <= len(of.ids) + _LONGER else of

    def asking(
        self, of: Encoded, answer: int, is_open: bool, masks_others: bool, draws: random.Random
    ) -> Encoded:
        """Returns an example whose places are those to mask. `answer` is an index of `of.places`.

        An answer of open length gets a fixed number of masks, and its end is marked among them.
        """
        start, stop, span = of.places[answer]
        others = [
            each
            for each in (of.places[of.context :] if masks_others else ())
            if each.span != span and draws.random() < _OTHER_SPAN
        ]
        own, given, spare = of.ids[start:stop], 0, 0
        if is_open:
            own = self.spelt(span.text) + self._end
            given = draws.randrange(len(own)) if draws.random() < _BEGUN else 0
            own = own[: given + names.MASKS]
            spare = given + names.MASKS - len(own)
        by = len(own) + spare - (stop - start)
        places = [
            x if x.start < start else Place(x.start + by, x.stop + by, x.span) for x in others
        ]
        ids = of.ids[:start] + own + self.mask * spare + of.ids[stop:]
        return Encoded(ids, [Place(start + given, start + len(own), span), *places])

    def after(self, of: Encoded, answer: int, given: int) -> tuple[masked_texts.Place, int]:
        """Returns what a search sees after `given` tokens of the answer, and the token to find."""
        start, stop, span = of.places[answer]
        own = self.spelt(span.text) + self._end
        ids = of.ids[:start] + own[:given] + self.mask * names.MASKS + of.ids[stop:]
        return masked_texts.Place(tuple(ids), start + given), own[given]

    def _tokens(self, text: str) -> array:
        return array("i", self._backend.encode(text, add_special_tokens=False).ids)


def _with_places(wording: Wording, encoding: Any, at: int, takes_space: bool) -> Encoded:
    """A span that shares a token with the one before it, or has no token, gets no place.

    The space before a number can be a token of its own. With `takes_space` it belongs to the place:
    left at the end of a question, it would tell a decoder what kind of answer follows.
    """
    offsets = encoding.offsets[: -1 if encoding.special_tokens_mask[-1] else None]
    places, context = list[Place](), 0
    starts, ends = [x for x, _ in offsets], [x for _, x in offsets]
    in_context, text = len(split_context(wording)[0]), " " * at + text_of(wording)
    for number, part in enumerate(wording):
        first, at = at, at + len(part if isinstance(part, str) else part.text)
        if isinstance(part, MarkedSpan):
            first -= takes_space and text.endswith(" ", 0, first)
            start, stop = bisect.bisect_right(ends, first), bisect.bisect_left(starts, at)
            if start < stop and not (places and start < places[-1].stop):
                places.append(Place(start, stop, part))
                context += number < in_context
    return Encoded(array("i", encoding.ids), places, context)
