"""The discriminator marks the words that look replaced, and the generator proposes repairs."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Array, Float

from kgplm_jax.distributed import compilation
from kgplm_jax.fact_check.checked import Checked, Scored, Suspect
from kgplm_jax.fact_check.sentences import Sentence, Word
from kgplm_jax.huggingface.pretrained import Pretrained
from kgplm_jax.inference import batching, fill_mask
from kgplm_jax.inference.log_probabilities import require_numbers
from kgplm_jax.inference.masked_texts import MaskedText
from kgplm_jax.models.heads import KgPLM


class _SuspectWords(NamedTuple):
    span: Word
    suspicion: float
    questions: list[MaskedText]


def word_logits(model: KgPLM, sentences: Sequence[Sentence]) -> list[Float[np.ndarray, " words"]]:
    """Returns each word's highest token logit (Eq. 5): a fake name may keep some true tokens."""
    texts = (sentence.tokens for sentence in sentences)
    logits = dict(batching.over_texts(_discriminate, batching.in_float32(model), texts, "Checking"))
    for each in logits.values():
        require_numbers(each)
    return [
        np.array([logits[sentence.tokens][word.tokens].max() for word in sentence.words])
        for sentence in sentences
    ]


def check(
    model: KgPLM, source: Pretrained, sentences: Sequence[Sentence], threshold: float
) -> list[Checked]:
    model, mask = batching.in_float32(model), source.tokenizer.mask_token_id
    chances = [np.exp(-np.logaddexp(0, -each)).tolist() for each in word_logits(model, sentences)]
    runs = [_suspect_words(*pair, threshold, mask) for pair in zip(sentences, chances, strict=True)]
    asked = (question for each in runs for run in each for question in run.questions)
    filled = fill_mask.fill(model, asked, source.is_ordinary, 1, "Repairing")

    def suspect(text: str, run: _SuspectWords) -> Suspect:
        options = [filled[question] for question in run.questions]
        best = max(options, key=lambda option: np.log(option.probabilities).mean())
        repair = source.tokenizer.decode(best.best[:, 0].tolist()).strip()
        where = run.span.characters
        original = text[where]
        # An uncased model predicts lower case, which is not a repair.
        same = repair in ("", original, original.lower())
        return Suspect(original, where.start, where.stop, run.suspicion, None if same else repair)

    checked = []
    for (text, _, words), own_chances, own_runs in zip(sentences, chances, runs, strict=True):
        suspects = [suspect(text, run) for run in own_runs]
        scored = [
            Scored(text[word.characters], word.characters.start, word.characters.stop, chance)
            for word, chance in zip(words, own_chances, strict=True)
        ]
        highest = max(own_chances, default=0.0)
        checked.append(Checked(text, highest, suspects, _repaired(text, suspects), scored))
    return checked


def _suspect_words(
    sentence: Sentence, chances: list[float], threshold: float, mask: int
) -> list[_SuspectWords]:
    """Finds runs of suspect words. Masks each run alone, with one mask and with one per token."""
    runs, tokens = [], sentence.tokens
    pairs = zip(sentence.words, chances, strict=True)
    for is_suspect, group in itertools.groupby(pairs, lambda pair: pair[1] > threshold):
        if is_suspect:
            words, own = zip(*group, strict=True)
            first, end = words[0].tokens.start, words[-1].tokens.stop
            characters = slice(words[0].characters.start, words[-1].characters.stop)
            gaps = dict.fromkeys([(mask,), (mask,) * (end - first)])
            asked = [MaskedText(tokens[:first] + gap + tokens[end:], first, gap) for gap in gaps]
            runs.append(_SuspectWords(Word(characters, slice(first, end)), max(own), asked))
    return runs


def _repaired(text: str, suspects: list[Suspect]) -> str:
    for suspect in reversed(suspects):
        text = text[: suspect.start] + (suspect.repair or suspect.text) + text[suspect.end :]
    return text


@compilation.jit
def _discriminate(model: KgPLM, tokens: Array, segments: Array) -> Array:
    return model.discriminator(model.encoder(tokens, segments))
