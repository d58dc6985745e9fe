"""A loaded model: fill a mask, probe facts, check a sentence, answer a question, label a text."""

import functools
import os
import re
from collections.abc import Mapping, Sequence
from typing import Literal

import jax

from data_prep.common.errors import UserError
from data_prep.common.paths import PathLike
from kgplm_jax.classification import classifier, predictions
from kgplm_jax.classification.datasets import Example
from kgplm_jax.classification.rows import clean
from kgplm_jax.classification.transformations import EncodedSet, trained_task
from kgplm_jax.fact_check import checking, sentences
from kgplm_jax.fact_check.settings import FactCheckSettings
from kgplm_jax.huggingface import weights
from kgplm_jax.huggingface.family import ENCODER
from kgplm_jax.huggingface.pretrained import Pretrained
from kgplm_jax.inference import batching, fill_mask, masked_texts
from kgplm_jax.models.heads import GPT, KgPLM, QAModel
from kgplm_jax.probing import candidates, lama
from kgplm_jax.probing.facts import Clozes, Typed, cloze_facts, read_facts, typed_facts
from kgplm_jax.probing.report import Report
from kgplm_jax.probing.settings import RankingConfig
from kgplm_jax.probing.uhn import complete
from kgplm_jax.qa import decoding
from kgplm_jax.qa.datasets import QuestionSet
from kgplm_jax.qa.files import Context, Question
from kgplm_jax.qa.windows import PairTemplate, require_answer_head, trained_reading


def load(name: PathLike = "roberta-base") -> "Model":
    """Loads a RoBERTa-, BERT- or GPT-style model by its hub name or from a folder."""
    return Model(Pretrained.find(str(name), kind=None))


class Model:
    def __init__(self, source: Pretrained) -> None:
        self._source = source
        source.check_weights()

    # Different methods need different heads, so the weights are loaded on first use.

    @functools.cached_property
    def _weights(self) -> KgPLM:
        return batching.in_float32(weights.load(self._source))

    @functools.cached_property
    def _qa_model(self) -> QAModel:
        require_answer_head(self._source)
        return jax.device_put(weights.load(self._source, kind=QAModel))

    @functools.cached_property
    def _classifier(self) -> GPT:
        return jax.device_put(classifier.load(self._source, trained_task(self._source)))

    def __repr__(self) -> str:
        return f"kgplm_jax.load({self._source.name!r})"

    def fill(self, text: str, top: int = 5) -> list[tuple[str, float]]:
        """Returns the `top` (token, probability) pairs for the text's `<mask>` or `[MASK]`."""
        self._source.require_kind(ENCODER)
        source, ordinary = self._source, self._source.is_ordinary
        parts = re.split(r"<mask>|\[mask\]", text, flags=re.IGNORECASE)
        if len(parts) != 2:
            raise UserError(f"The text has {len(parts) - 1} masks. Write <mask> exactly once.")
        if not 1 <= top <= ordinary.sum():
            raise UserError(f"top is {top}. Give a number from 1 to {ordinary.sum()}.")
        gap = parts[0], (source.tokenizer.mask_token_id,), parts[1]
        (question,) = masked_texts.with_masks(source.tokenizer, [gap])
        if len(question.tokens) > source.sizes.max_length:
            raise UserError(f"The text has over {source.sizes.max_length} tokens. Shorten it.")
        filled = fill_mask.fill(self._weights, [question], ordinary, top)[question]
        words = [source.tokenizer.decode([token]).strip() for token in filled.best[0].tolist()]
        return list(zip(words, filled.probabilities[0].tolist(), strict=True))

    def probe(
        self,
        facts: PathLike | Typed | Clozes,
        *,
        uhn: bool = True,
        stop_words: Literal["drop", "keep"] = "drop",
        vocabulary: PathLike = "",
    ) -> Report:
        """Probes facts: a path, `{template: {subject: object}}` or `[(cloze sentence, answer)]`."""
        self._source.require_kind(ENCODER)
        if isinstance(facts, str | os.PathLike):
            read = read_facts(facts)
        else:
            read = typed_facts(facts) if isinstance(facts, Mapping) else cloze_facts(facts)
        if stop_words not in ("drop", "keep"):
            raise UserError(f'stop_words is {stop_words!r}. Give "drop" or "keep".')
        ranking = RankingConfig(stop_words=stop_words, vocabulary=str(vocabulary))
        allowed = candidates.CandidateTokens.of(self._source, ranking)
        if uhn:
            complete(read)
        probe = lama.LamaProbe(read, self._source, allowed)
        return probe.report(probe.answers(self._weights, "Probing"))

    def check(
        self, sentence: str, threshold: float = FactCheckSettings().threshold
    ) -> checking.Checked:
        """Marks the words that the discriminator suspects, and proposes repairs."""
        sentences.require_discriminator(self._source)
        if not 0 <= threshold <= 1:
            raise UserError(f"threshold is {threshold}. Give a number from 0 to 1.")
        parsed = sentences.parse_all(self._source, {"The text": sentence})
        return checking.check(self._weights, self._source, parsed, threshold)[0]

    def answer(self, question: str, context: str, *, may_abstain: bool = False) -> str:
        """Returns the part of `context` that is the answer. With `may_abstain` it can be ""."""
        source, model = self._source, self._qa_model
        if not (question.strip() and context.strip()):
            raise UserError("The question or the context is empty. Give both.")
        reading = trained_reading(source)
        passage = Context(context, [Question("", question.strip())])
        asked = QuestionSet.in_memory([passage], source.tokenizer)
        read = decoding.reading_with(model, reading.length)
        (found,) = decoding.find(read, asked, PairTemplate.of(source.tokenizer), reading)
        return found.answer(may_abstain)

    def label(self, *texts: str, choices: Sequence[str] = ()) -> str | float:
        """Returns a fine-tuned GPT's class or score for one or two texts, or one of `choices`."""
        source, spec = self._source, trained_task(self._source)
        picks = spec.kind == "multiple_choice"
        wanted = 1 if spec.kind == "classification" else 2
        texts = (*texts, "") if picks and len(texts) == 1 else texts
        if len(texts) != wanted or (len(choices) < 2 if picks else choices):
            form = "context, question, choices=[...]" if picks else ", ".join(["text"] * wanted)
            raise UserError(f"{source.name} is fine-tuned for {spec.name}. Call label({form}).")
        example = Example("1", tuple(map(clean, texts)), tuple(map(clean, choices)), None)
        inputs = EncodedSet([example], spec, source, source.check_length(spec.length, "kgplm_task"))
        (output,) = classifier.outputs(self._classifier, inputs, spec)
        decision = predictions.decide(output, spec)
        return decision if spec.graded else (choices or spec.classes)[decision]
