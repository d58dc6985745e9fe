"""Packs examples into training rows. A row depends only on the seed and its own number."""

import bisect
import itertools
import math
import random
from array import array
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from data_prep.corpus import Row, replacements
from kgplm_jax.asking import names
from kgplm_jax.huggingface.pretrained import Pretrained
from kgplm_jax.inference import masked_texts
from kgplm_jax.lessons.statement import MarkedSpan, Statement, Status, text_of
from kgplm_jax.teaching.examples import Encoded, Examples
from kgplm_jax.teaching.exchanges import Exchanges
from kgplm_jax.teaching.settings import LENGTH, TeachSettings

_DRAWS = 24  # examples drawn for one row; those that fit are used
_SHORTEST = 8  # a row with fewer free tokens is full
_GOLDEN = (5**0.5 - 1) / 2  # its multiples cover the interval from 0 to 1 evenly
# How often these are asked, beside a name in a new statement.
_TERM, _HEADING, _CORRECTED = 0.4, 0.3, 3.0
_SEARCHED, _MOST_SEARCHED = 0.2, 50_000
_REVERSED = 0.2  # a name within a question, whose answer is given
_BESIDE_QUESTIONS = 0.1  # a sentence of a document that has questions; more costs old facts
_WHOLE_FRAME = 0.1  # a question with the system prompt, which doubles its length


class _Wording(NamedTuple):
    text: str
    plain: Encoded
    spaced: Encoded  # after a leading space


class Form(NamedTuple):
    """One wording of a statement, and the index of the span that is asked."""

    plain: Encoded
    spaced: Encoded
    answer: int
    is_question: bool = False  # the span follows it as its answer


class Ask(NamedTuple):
    """One span of a statement, in each wording that has it."""

    forms: list[Form]
    span: MarkedSpan
    importance: float
    status: Status


class StatementRows:
    """An endless supply of rows, in which the examples do not attend to each other.

    With span masking, an example marks only what the step is to mask. Otherwise it is a whole
    wording with all its spans or, for a decoder, a question with its answer. `len` is about the
    number of rows that ask everything once, if what is less important counts less.
    """

    def __init__(
        self, statements: Sequence[Statement], source: Pretrained, config: TeachSettings
    ) -> None:
        self.examples, self._config = Examples(source), config
        self.exchanges = Exchanges(source) if source.is_decoder else None
        self._masks_spans = config.needs_spans and not source.is_decoder
        wordings = [wording for each in statements for wording in each.wordings]
        encoded = zip(*(self.examples.encode(wordings, space) for space in ("", " ")), strict=True)
        room = source.sizes.max_length - self.examples.most_added * config.needs_spans
        room -= self.exchanges.frame.size if self.exchanges else 0
        asks_of = _in_full if source.is_decoder else _asks if config.needs_spans else _whole
        self.asks: list[Ask] = []
        self.too_long: list[str] = []  # for the model. A cut would change what they say.
        with_questions = {each.document for each in statements if each.answer}
        for statement in statements:
            own = [_Wording(text_of(wording), *next(encoded)) for wording in statement.wordings]
            self.too_long += [each.text for each in own if _size(each) > room]
            own = [each for each in own if _size(each) <= room]
            asks = asks_of(own, statement)
            if statement.document in with_questions and not statement.is_paraphrased:
                asks = [x._replace(importance=_BESIDE_QUESTIONS * x.importance) for x in asks]
            self.asks += asks
        sizes = [_size(form) for ask in self.asks for form in ask.forms] or [0]
        needed = max(sizes) + source.sizes.max_length - room
        self.length = min(max(LENGTH, needed + -needed % 64), source.sizes.max_length)
        tokens = (min(x.importance, 1) * np.mean(list(map(_size, x.forms))) for x in self.asks)
        framing = self.exchanges.short.size if self.exchanges else 0
        questions = sum(each.forms[0].is_question for each in self.asks)
        self._count = math.ceil((sum(tokens) + framing * questions) / self.length)
        weights, self.new_share = _weights(self.asks, config)
        self._bounds = (np.cumsum(weights) / weights.sum()).tolist()
        self._offsets = np.random.default_rng(config.seed).random(_DRAWS).tolist()
        is_replaced = config.objective.discriminator_weight > 0
        self.table, self._classes = _replacements(self.asks * is_replaced, self.examples)

    def __len__(self) -> int:
        return self._count

    def form_at(self, place: float, draws: random.Random) -> Form:
        """Returns a wording of the ask at `place`, from 0 to 1."""
        forms = self.asks[min(bisect.bisect(self._bounds, place), len(self.asks) - 1)].forms
        return forms[int(draws.random() * len(forms))]

    def searches(self) -> list[tuple[masked_texts.Place, int]]:
        """Returns the steps of a search for each answer, with the token that it should find.

        The first token is asked in every wording. A later one follows from the tokens before it,
        and so in one. What is rarely trained is left out, and so is all beyond `_MOST_SEARCHED`.
        """
        draws, found = random.Random(self._config.seed), []
        asks = [each for each in self.asks if each.importance >= _SEARCHED]
        for forms, span, *_ in draws.sample(asks, len(asks)):
            later = range(1, min(len(self.examples.spelt(span.text)) + 1, names.LONGEST))
            steps = [*((x, 0) for x in forms), *((draws.choice(forms), n) for n in later)]
            for form, given in steps:
                own = self.examples.varied(form.spaced, form.answer, draws)
                found.append(self.examples.after(own, form.answer, given))
            if len(found) > _MOST_SEARCHED:
                break
        return [each for each in found if len(each[0].tokens) <= self.length]

    def draw(self, index: int) -> Row:
        draws = random.Random(index << 32 | self._config.seed)
        row = np.full((len(Row._fields), self.length), -1, np.int32)
        row[:2] = 0
        tokens, segments, span_ids, entities, classes = row
        used = masked = segment = spans = 0
        budget = self._config.objective.mask_ratio * self.length
        for offset in self._offsets:
            form = self.form_at((offset + index * _GOLDEN) % 1, draws)
            if len(form.plain.ids) > self.length - used:
                continue
            ids, places, _ = self._example(form, draws)
            count = sum(each.stop - each.start for each in places) * self._masks_spans
            if masked + count > budget and len(places) > 1:
                places = places[:1]
                count = places[0].stop - places[0].start
            if used + len(ids) > self.length or (used and masked + count > budget):
                continue
            segment += 1
            tokens[used : used + len(ids)], segments[used : used + len(ids)] = ids, segment
            for number, (start, stop, span) in enumerate(places):
                # All that an example masks counts as one span, which the step masks whole.
                spans += not (number and self._masks_spans)
                span_ids[used + start : used + stop] = spans - 1
                if span in self._classes and not (self._masks_spans and places[1:]):
                    entity, its_class = self._classes[span]
                    # A replacement must have as many tokens as the span has here.
                    is_usual = ids[start:stop] == self.examples.spelt(span.text)
                    entities[spans - 1], classes[spans - 1] = entity, its_class if is_usual else -1
            used, masked = used + len(ids), masked + count
            if used > self.length - _SHORTEST:
                break
        return Row(*row)

    def _example(self, form: Form, draws: random.Random) -> Encoded:
        if self.exchanges and form.is_question:
            own = self.examples.varied(form.plain, form.answer, draws)
            return self.exchanges.of(own, is_whole=draws.random() < _WHOLE_FRAME)
        if not self._masks_spans:
            return form.plain
        passages = self._config.passages
        # Nobody who asks a question knows the length of its answer.
        is_open = draws.random() * (not form.is_question) < passages.open_length
        own = form.spaced if draws.random() < 0.5 else form.plain
        own = self.examples.varied(own, form.answer, draws)
        masks_others = draws.random() < passages.reworded
        return self.examples.asking(own, form.answer, is_open, masks_others, draws)


def _size(of: _Wording | Form) -> int:
    return max(len(of.plain.ids), len(of.spaced.ids))


def _whole(wordings: list[_Wording], statement: Statement) -> list[Ask]:
    return [
        Ask([Form(plain, spaced, 0)], MarkedSpan(text), len(text), statement.status)
        for text, plain, spaced in wordings
    ]


def _in_full(wordings: list[_Wording], statement: Statement) -> list[Ask]:
    """A decoder predicts all of a wording's spans in one pass, so a statement is one ask."""
    forms = []
    for _, plain, spaced in wordings:
        is_question = bool(plain.places) and plain.places[-1].span.text == statement.answer
        forms.append(Form(plain, spaced, len(plain.places) - 1, is_question))
    about = MarkedSpan(statement.answer or wordings[0].text) if wordings else None
    return [Ask(forms, about, 1, statement.status)] if about else []


def _asks(wordings: list[_Wording], statement: Statement) -> list[Ask]:
    """A span that could be copied from the rest of a wording is asked only if no other can be."""
    found: dict[tuple[bool, str], Ask] = {}
    for text, plain, spaced in wordings:
        plain = plain if len(plain.places) == len(spaced.places) else spaced
        for number, (_, _, span) in enumerate(spaced.places):
            importance = (
                _HEADING if number < spaced.context else _TERM if span.type == "term" else 1
            )
            is_answer = bool(statement.answer) and number == len(spaced.places) - 1
            if is_answer:
                importance = 1
            elif statement.answer:
                if not span.type == spaced.places[-1].span.type == "name":
                    continue  # a year or a language does not tell whose it is
                importance = _REVERSED
            key = is_answer or text.count(span.text) == 1, span.text
            ask = found.setdefault(key, Ask([], span, importance, statement.status))
            ask.forms.append(Form(plain, spaced, number, is_answer))
    return [ask for (is_once, _), ask in found.items() if is_once] or list(found.values())


def _weights(asks: Sequence[Ask], config: TeachSettings) -> tuple[np.ndarray, float]:
    """Returns each ask's share of the examples, and the share of a whole lesson's steps.

    That many steps teach the new statements as well as a whole lesson would.
    """
    # A document's subject is in most of its statements, and must not become every answer.
    counts = Counter(each.span for each in asks)
    weights = np.array([each.importance * counts[each.span] ** -0.5 for each in asks])
    statuses = np.array([each.status for each in asks], str)
    weights[statuses == "corrected"] *= _CORRECTED
    is_kept, total = statuses == "kept", weights.sum()
    kept, most = weights[is_kept].sum(), config.earlier.share
    if most * total < kept and not is_kept.all():
        weights[is_kept] *= most / (1 - most) * (total - kept) / kept
    return weights, 0.0 if is_kept.all() else float(weights.sum() / total)


def _replacements(
    asks: Sequence[Ask], examples: Examples
) -> tuple[replacements.Table, dict[MarkedSpan, tuple[int, int]]]:
    """Returns K-Replace's table for the discriminator, and each span's entity and class in it."""
    places = (place for ask in asks for place in ask.forms[0].spaced.places)
    counts = dict(Counter(each.span for each in places).most_common())
    ids: list[array] = [examples.spelt(span.text) for span in counts]
    entities = np.unique([span.entity for span in counts], return_inverse=True)[1]
    types = np.unique(["", *(span.type for span in counts)], return_inverse=True)[1][1:] - 1
    sizes, mentions, pieces = (
        np.fromiter(each, int) for each in (map(len, ids), counts.values(), itertools.chain(*ids))
    )
    capitals = np.array([span.text[0].isupper() for span in counts], bool)
    forms = replacements.form(types, sizes, np.ones_like(sizes), capitals)
    table, classes = replacements.make(forms, entities, mentions, sizes, pieces)
    pairs = zip(entities.tolist(), classes.of(forms, entities).tolist(), strict=True)
    return table, dict(zip(counts, pairs, strict=True))
