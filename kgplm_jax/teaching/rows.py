"""Packs examples into training rows. A row depends only on the seed and its own number."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from data_prep.common.tokenizer import for_plain_text
from data_prep.corpus import Row
from data_prep.matching.terms import is_english
from kgplm_jax.asking import names
from kgplm_jax.teaching import examples
from kgplm_jax.teaching.examples import Example
from kgplm_jax.teaching.replacements import Replacements
from kgplm_jax.teaching.settings import RecipeSettings
from kgplm_jax.teaching.statements.statement import (
    MarkedSpan,
    Statement,
    Wording,
    split_context,
    text_of,
)

LENGTH = 128
_DRAWS = 24  # examples drawn for one row; those that fit are used
_SHORTEST = 8  # a row with fewer free tokens is full
_GOLDEN = (5**0.5 - 1) / 2  # its multiples cover the interval from 0 to 1 evenly
_EXAMPLE_TOKENS = 20  # a usual length
# How often these are asked, beside a name in a new statement.
_TERM, _HEADING, _CORRECTED = 0.4, 0.3, 3.0
_SHORTENED_EXAMPLES = 3  # of a name, for its vector

Ask = list[tuple[Wording, int]]  # one span of a statement: its wordings, and its place in each


class Encoded(NamedTuple):
    ids: list[int]
    spans: list[tuple[range, MarkedSpan]]  # the places of those that can be masked


class StatementRows:
    """An endless supply of rows, in which the examples do not attend to each other.

    With span masking, an example marks only its answer, so the step masks that. Otherwise it is a
    whole wording with all its spans. `len` is about the number of rows that ask everything once.
    """

    def __init__(
        self, statements: Sequence[Statement], tokenizer: Any, length: int, config: RecipeSettings
    ) -> None:
        self.length, self._config, self._backend = length, config, for_plain_text(tokenizer)
        self._mask, self._end = tokenizer.mask_token_id, names.end_token(tokenizer)
        # Only English words for a negation are known, so any other text keeps all its words.
        self._shortened = config.passages.reworded * is_english(
            getattr(config.data, "language", "en")
        )
        self.is_asking = config.objective.masking == "spans"
        is_replaced = config.objective.discriminator_weight > 0
        self.replacements = Replacements(statements if is_replaced else (), tokenizer)
        asks = _asks if self.is_asking else lambda x: [[(wording, 0) for wording in x.wordings]]
        found = [(ask, each.status) for each in statements for ask in asks(each)]
        self._asks, statuses = [ask for ask, _ in found], np.array([x for _, x in found])
        if self.is_asking:
            # A document's subject is in most of its statements, and must not become every answer.
            answers = [wording[at] for (wording, at), *_ in self._asks]
            counts = Counter(answers)
            weights = np.array([counts[each] ** -0.5 for each in answers])
            weights *= list(map(_importance, self._asks))
        else:
            weights = np.array([len(text_of(wording)) for (wording, _), *_ in self._asks], float)
        weights[statuses == "corrected"] *= _CORRECTED
        is_kept, total = statuses == "kept", weights.sum()
        kept, most = weights[is_kept].sum(), config.rehearsed_share
        if most * total < kept and not is_kept.all():
            weights[is_kept] *= most / (1 - most) * (total - kept) / kept
        # The share of a whole lesson's steps that teaches the new statements as well as it would.
        self.new_share = 0.0 if is_kept.all() else float(weights.sum() / total)
        self._bounds = np.cumsum(weights) / weights.sum()
        self._offsets = np.random.default_rng(config.seed).random(_DRAWS)

    def __len__(self) -> int:
        return math.ceil(len(self._asks) * _EXAMPLE_TOKENS / self.length)

    def all_examples(self) -> Iterator[Example]:
        """Yields a whole example of each span and some shortened ones, in random order."""
        random = np.random.default_rng(self._config.seed)
        for ask in (self._asks[n] for n in random.permutation(len(self._asks))):
            shortened = [bool(self._shortened)] * round(_SHORTENED_EXAMPLES * _importance(ask))
            for chance in False, *shortened:
                wording, at = ask[random.integers(len(ask))]
                yield examples.draw(wording, at, chance, random)

    def example(self, place: float, random: np.random.Generator) -> Example:
        """Returns an example of the statement at `place`, from 0 to 1."""
        return examples.draw(*self._pick(place, random), self._shortened, random)

    def draw(self, index: int) -> Row:
        random = np.random.default_rng([self._config.seed, index])
        row = Row(*np.zeros((2, self.length), np.int32), *np.full((3, self.length), -1, np.int32))
        for place in (self._offsets + index * _GOLDEN) % 1:
            if self.is_asking:
                is_open = random.random() < self._config.passages.open_length
                example, spaced = self.example(place, random), is_open or random.random() < 0.5
                self._append(row, self.asked(example, is_open, spaced))
            else:
                self._append(row, self._encode(self._pick(place, random)[0]), random.random())
            if row.segments[-_SHORTEST]:
                break
        return row

    def asked(self, example: Example, is_open: bool, spaced: bool) -> Encoded:
        """An answer of open length gets a fixed number of places, and an end mark if it fits.

        A `spaced` text starts with a space, so that a name has the same tokens there as inside.
        """
        before, answer, after = example
        start = " " * spaced + text_of(before)
        start = f"{start.rstrip()} " if is_open else start
        ids, spans = self._encode((start, answer, text_of(after)))
        if not (is_open and spans):
            return Encoded(ids, spans)
        ((places, _),) = spans
        own = [*ids[places.start : places.stop], self._end][: names.MASKS]
        filled = [*own, *[self._mask] * (names.MASKS - len(own))]
        ids = [*ids[: places.start], *filled, *ids[places.stop :]]
        return Encoded(ids, [(range(places.start, places.start + len(own)), answer)])

    def _pick(self, place: float, random: np.random.Generator) -> tuple[Wording, int]:
        ask = self._asks[min(int(self._bounds.searchsorted(place, "right")), len(self._asks) - 1)]
        return ask[random.integers(len(ask))]

    def _encode(self, wording: Wording) -> Encoded:
        encoded = self._backend.encode(text_of(wording))
        starts, ends = np.array(encoded.offsets).T
        spans: list[tuple[range, MarkedSpan]] = []
        end = 0
        for part in wording:
            start, end = end, end + len(text_of([part]))
            places = np.flatnonzero((starts < end) & (ends > start))
            is_free = len(places) and not (spans and places[0] < spans[-1][0].stop)
            if isinstance(part, MarkedSpan) and is_free:
                spans.append((range(places[0], places[-1] + 1), part))
        return Encoded(encoded.ids, spans)

    def _append(self, row: Row, encoded: Encoded, near: float | None = None) -> None:
        """Adds a segment if it fits. A row's first is cut to fit, around its answer or `near`."""
        (ids, spans), used = encoded, np.count_nonzero(row.segments)
        masked = np.count_nonzero(row.span_ids >= 0) + sum(len(places) for places, _ in spans)
        is_over = self.is_asking and masked > self._config.objective.mask_ratio * self.length
        if used and (is_over or len(ids) > self.length - used):
            return
        skipped = 0
        if len(ids) > self.length:
            middle = spans[0][0].start if spans and near is None else int((near or 0) * len(ids))
            skipped = min(max(0, middle - self.length // 2), len(ids) - self.length)
            ids = [ids[0], *ids[1 + skipped :][: self.length - 2], ids[-1]]
        row.tokens[used : used + len(ids)] = ids
        row.segments[used : used + len(ids)] = row.segments.max() + 1
        for places, span in spans:
            if skipped < places.start and places.stop - skipped < len(ids):
                own = slice(used + places.start - skipped, used + places.stop - skipped)
                row.span_ids[own] = number = row.span_ids.max() + 1
                tokens, row.span_entities[number], its_class = self.replacements.of(span)
                # A replacement must have as many tokens as the span has here.
                if row.tokens[own].tolist() == tokens:
                    row.span_classes[number] = its_class


def _importance(ask: Ask) -> float:
    (wording, at), *_ = ask
    if at < len(split_context(wording)[0]):
        return _HEADING
    return _TERM if getattr(wording[at], "type", "") == "term" else 1.0


def _asks(statement: Statement) -> list[Ask]:
    """A span that could be copied from the rest of a wording is asked only if no other can be."""
    found: dict[tuple[bool, str], Ask] = {}
    for wording in statement.wordings:
        text = text_of(wording)
        for at, part in enumerate(wording):
            if isinstance(part, MarkedSpan):
                found.setdefault((text.count(part.text) == 1, part.text), []).append((wording, at))
    return [ask for (is_once, _), ask in found.items() if is_once] or list(found.values())
