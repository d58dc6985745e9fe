"""Checks names by likelihood: one is suspect if another of its kind is much likelier in its place.

A name's likelihood is the geometric mean of its tokens' probabilities, with all of them masked. So
one pass for each length scores any number of names, and long names are at no disadvantage.
"""

import functools
import itertools
import math
import string
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from data_prep.common import progress
from data_prep.facts.false_answers import mentions
from data_prep.matching.stop_words import is_matchable
from kgplm_jax.fact_check.checked import Checked, Scored, Suspect, WeighedName, sigmoid
from kgplm_jax.fact_check.names import Name, NameFinder, overlap
from kgplm_jax.fact_check.sentences import Sentence
from kgplm_jax.huggingface.pretrained import Pretrained
from kgplm_jax.inference import fill_mask, log_probabilities, masked_texts
from kgplm_jax.inference.masked_texts import MaskedText
from kgplm_jax.models.heads import KgPLM

MUCH_LIKELIER = 10  # the ratio at which the suspicion is 0.5
# Added to a name's likelihood. Without it, a model that knows nothing suspects every rare name.
BENEFIT_OF_DOUBT = 0.01
NO_SUSPICION = -30.0  # the logit of a word that is no name, or that has no alternative
_LONGEST_RIVAL = 10  # tokens
_LONGEST_GUESS = 4  # tokens in a name that the model writes itself
_SURE = 0.5  # of each token of a longer guess; less sure ones spell names that do not exist
_GUESSES = 20  # of one token
_SENTENCES_AT_ONCE = 16

Rivals = dict[int, tuple[list[str], np.ndarray]]  # by length: the names, and their tokens


class _Gap(NamedTuple):
    sentence: Sentence
    name: Name
    neighbors: list[str]  # the sentence's other names
    own: MaskedText
    rivals: Rivals
    texts: dict[int, MaskedText]  # by number of masks


class LikelihoodChecker:
    def __init__(self, model: KgPLM, source: Pretrained, finder: NameFinder) -> None:
        self.model, self.source, self.finder = model, source, finder
        self._rivals = functools.cache(self._tokenized)

    def word_logits(self, sentences: Sequence[Sentence], given: Sequence[Name]) -> list[np.ndarray]:
        """Returns the logit of each word's suspicion. `given` has a name for each sentence."""
        return list(map(_by_word, sentences, self.weigh(sentences, given)))

    def weigh(
        self, sentences: Sequence[Sentence], given: Sequence[Name] = ()
    ) -> list[list[WeighedName]]:
        weighed = []
        with progress.showing("Checking", len(sentences)) as show:
            for start in range(0, len(sentences), _SENTENCES_AT_ONCE):
                part = enumerate(sentences[start : start + _SENTENCES_AT_ONCE], start)
                gaps = [self._gaps(sentence, given[n : n + 1]) for n, sentence in part]
                found = self._weigh(list(itertools.chain(*gaps)))
                weighed += [[next(found) for _ in own] for own in gaps]
                show(len(weighed))
        return weighed

    def _gaps(self, sentence: Sentence, given: Sequence[Name]) -> list[_Gap]:
        text, names, gaps = sentence.text, self.finder.find(sentence, given), []
        for name in names:
            at = name.characters
            before = text[: at.start]
            (own,) = masked_texts.masked_in_place(
                self.source.tokenizer, [(before, text[at], text[at.stop :])]
            )
            if not own.answer:  # the tokenizer drops some characters
                continue
            rivals = self._rivals(name.rivals, before[-1:].isspace())
            left, right = own.tokens[: own.first_mask], own.tokens[own.masks.stop :]
            room, texts = self.source.sizes.max_length - len(left + right), {}
            for length in {len(own.answer), *(rivals or range(1, _LONGEST_GUESS + 1))}:
                if length <= room:
                    masks = own.tokens[own.first_mask : own.first_mask + 1] * length
                    texts[length] = MaskedText(left + masks + right, len(left), masks)
            neighbors = [text[each.characters] for each in names if each is not name]
            gaps.append(_Gap(sentence, name, neighbors, own, rivals, texts))
        return gaps

    def _tokenized(self, names: tuple[str, ...], is_spaced: bool) -> Rivals:
        ids = masked_texts.token_ids(self.source.tokenizer, (" " * is_spaced + x for x in names))
        groups = defaultdict(list)
        for name, tokens in ids.items():
            if (
                0 < len(tokens) <= _LONGEST_RIVAL
                and self.source.tokenizer.unk_token_id not in tokens
            ):
                groups[len(tokens)].append(name)
        return {
            n: ([x.strip() for x in own], np.array([ids[x] for x in own]))
            for n, own in groups.items()
        }

    def _weigh(self, gaps: list[_Gap]) -> Iterator[WeighedName]:
        texts = [text for gap in gaps for text in gap.texts.values()]
        states = fill_mask.at_masks(self.model, texts)
        tables = log_probabilities.of_all_tokens(self.model, [states[text] for text in texts])
        for gap in gaps:
            table = {length: next(tables) for length in gap.texts}
            own = float(_means(table[len(gap.own.answer)], np.array([gap.own.answer]))[0])
            options = self._known(gap, table) if gap.rivals else self._guessed(gap, table)
            at = gap.name.characters
            text = gap.sentence.text[at]
            taken = {each.casefold() for each in (*gap.name.aliases, *gap.neighbors)}
            others = (
                (score, other)
                for score, other in sorted(options, reverse=True)
                if not (other.casefold() in taken or mentions(other, text) or mentions(text, other))
            )
            score, other = next(others, (-math.inf, None))
            if other and other.islower() and text[0].isupper() and not self.finder.is_cased:
                other = string.capwords(other)
            suspicion = sigmoid(
                score - math.log(MUCH_LIKELIER * (math.exp(own) + BENEFIT_OF_DOUBT))
            )
            yield WeighedName(
                text, at.start, at.stop, suspicion, math.exp(own), other, math.exp(score)
            )

    def _known(self, gap: _Gap, table: dict[int, np.ndarray]) -> Iterator[tuple[float, str]]:
        for length, (names, tokens) in gap.rivals.items():
            if length in table:
                scores = _means(table[length], tokens)
                yield from ((float(scores[n]), names[n]) for n in np.argsort(-scores)[:_GUESSES])

    def _guessed(self, gap: _Gap, table: dict[int, np.ndarray]) -> Iterator[tuple[float, str]]:
        """Yields the model's own best fillings that look like the name: a number for a number."""
        tokenizer, at = self.source.tokenizer, gap.name.characters
        before, shape = gap.sentence.text[: at.start], self.finder.shape(gap.sentence.text[at])
        for length, rows in table.items():
            if length > 1 and rows.max(1).min() < math.log(_SURE):
                continue
            best = np.argpartition(-rows[0], min(_GUESSES, len(rows[0]) - 1))[:_GUESSES, None]
            best = best if length == 1 else rows.argmax(1)[None]
            for tokens, score in zip(best.tolist(), _means(rows, best).tolist(), strict=True):
                text = tokenizer.decode(tokens).strip()
                spelled = masked_texts.tokenize(tokenizer, [" " * before[-1:].isspace() + text])
                words = text.split()
                is_name = (
                    spelled["input_ids"][0] == tokens  # neither a piece of a word nor special
                    and len(set(words)) == len(words) > 0
                    and text[0].isalnum()
                    and text[-1].isalnum()
                    and (text.isdigit() or is_matchable(words[-1], self.finder.language))
                )
                if is_name and self.finder.shape(text) == shape:
                    yield score, text


def checked(sentence: Sentence, names: list[WeighedName], threshold: float) -> Checked:
    """Repairs only the most suspect name, since one false name makes the others look wrong."""
    text, marked = sentence.text, [each for each in names if each.suspicion > threshold]
    suspects = [Suspect(x.text, x.start, x.end, x.suspicion, x.alternative) for x in marked]
    words = [
        Scored(text[at], at.start, at.stop, sigmoid(logit))
        for (at, _), logit in zip(sentence.words, _by_word(sentence, names), strict=True)
    ]
    repaired = text
    if worst := max(suspects, key=lambda each: each.suspicion, default=None):
        repaired = text[: worst.start] + (worst.repair or worst.text) + text[worst.end :]
    highest = max((each.suspicion for each in names), default=0.0)
    return Checked(text, highest, suspects, repaired, words, names, not names)


def _means(table: np.ndarray, tokens: np.ndarray) -> np.ndarray:
    """Returns each name's mean log-probability. `table` has a row for each of its tokens."""
    return table[np.arange(len(table)), tokens].mean(1)


def _by_word(sentence: Sentence, names: list[WeighedName]) -> np.ndarray:
    logits = np.full(len(sentence.words), NO_SUSPICION)
    for name in names:
        inside = [overlap(word.characters, slice(name.start, name.end)) for word in sentence.words]
        logits[inside] = np.maximum(logits[inside], name.logit)
    return logits
