"""A loaded model: fill a mask, probe facts, check a sentence."""

import os
import re
from typing import Literal

from data_prep.errors import UserError
from data_prep.paths import PathLike
from kgplm_jax import huggingface
from kgplm_jax.config import FactCheck, Ranking
from kgplm_jax.evaluation import candidates, cloze, fact_check, lama, passes, questions, sentences
from kgplm_jax.evaluation.facts import Typed, read_facts, typed_facts
from kgplm_jax.evaluation.report import Report
from kgplm_jax.evaluation.uhn import complete
from kgplm_jax.pretrained import Pretrained


def load(name: PathLike = "roberta-base") -> "Model":
    """A RoBERTa- or BERT-style masked LM, by its hub name or its folder."""
    return Model(Pretrained.find(str(name)))


class Model:
    def __init__(self, source: Pretrained) -> None:
        self._source = source
        self._weights = passes.in_float32(huggingface.load(source))

    def __repr__(self) -> str:
        return f"kgplm_jax.load({self._source.name!r})"

    def fill(self, text: str, top: int = 5) -> list[tuple[str, float]]:
        """The likeliest tokens for the one `<mask>` or `[MASK]`, with their probabilities."""
        source, ordinary = self._source, candidates.ordinary(self._source)
        parts = re.split(r"<mask>|\[mask\]", text, flags=re.IGNORECASE)
        if len(parts) != 2:
            raise UserError(f"The text has {len(parts) - 1} masks. Write <mask> exactly once.")
        if not 1 <= top <= ordinary.sum():
            raise UserError(f"top is {top}. Give a number from 1 to {ordinary.sum()}.")
        gap = parts[0], (source.tokenizer.mask_token_id,), parts[1]
        (question,) = questions.ask(source.tokenizer, [gap])
        if len(question.tokens) > source.sizes.max_length:
            raise UserError(f"The text has over {source.sizes.max_length} tokens. Shorten it.")
        filled = cloze.fill(self._weights, [question], ordinary, top)[question]
        words = [source.tokenizer.decode([token]).strip() for token in filled.best[0].tolist()]
        return list(zip(words, filled.probabilities[0].tolist(), strict=True))

    def probe(
        self,
        facts: PathLike | Typed,
        *,
        uhn: bool = True,
        keep_stop_words: bool = False,
        vocabulary: PathLike = "",
    ) -> Report:
        """Probes a path in LAMA's layout, or `{template: {subject: object}}`."""
        read = read_facts(facts) if isinstance(facts, str | os.PathLike) else typed_facts(facts)
        stop_words: Literal["keep", "drop"] = "keep" if keep_stop_words else "drop"
        ranking = Ranking(stop_words=stop_words, vocabulary=str(vocabulary))
        competing = candidates.Candidates.of(self._source, ranking)
        if uhn:
            complete(read)
        probe = lama.Probe(read, self._source, competing)
        return probe.report(probe.answers(self._weights, "Probing"))

    def check(self, sentence: str, threshold: float = FactCheck().threshold) -> fact_check.Checked:
        """Marks the words that the discriminator suspects, and proposes repairs."""
        sentences.require_discriminator(self._source)
        if not 0 <= threshold <= 1:
            raise UserError(f"threshold is {threshold}. Give a number from 0 to 1.")
        parsed = sentences.parse_all(self._source, {"The text": sentence})
        return fact_check.check(self._weights, self._source, parsed, threshold)[0]
