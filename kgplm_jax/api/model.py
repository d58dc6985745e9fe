"""A loaded model: ask it, continue a text, fill a mask, probe facts, check or label a text."""

import functools
import os
import re
from collections.abc import Mapping, Sequence
from typing import Any, Literal

import jax

from data_prep.common import progress
from data_prep.common.errors import UserError
from data_prep.common.paths import PathLike
from data_prep.facts.fact import Facts, checked_label
from data_prep.facts.files import Clozes, Typed, cloze_facts, read_facts, typed_facts
from kgplm_jax import presets
from kgplm_jax.asking import names as lesson_names
from kgplm_jax.asking import questions
from kgplm_jax.asking.answer import Answer
from kgplm_jax.asking.generated import GeneratedAnswers
from kgplm_jax.asking.memory import Memory
from kgplm_jax.asking.settings import ReaderConfig
from kgplm_jax.classification import classifier, predictions
from kgplm_jax.classification.datasets import Example
from kgplm_jax.classification.rows import clean
from kgplm_jax.classification.transformations import EncodedSet, trained_task
from kgplm_jax.fact_check import sentences
from kgplm_jax.fact_check.checked import Checked
from kgplm_jax.fact_check.settings import FactCheckSettings
from kgplm_jax.huggingface import weights
from kgplm_jax.huggingface.family import DECODER, ENCODER
from kgplm_jax.huggingface.pretrained import Pretrained
from kgplm_jax.inference import fill_mask, log_probabilities, masked_texts, prompts
from kgplm_jax.inference.generation import Generator
from kgplm_jax.inference.statements import Score
from kgplm_jax.probing import candidates, lama
from kgplm_jax.probing.report import Report
from kgplm_jax.probing.settings import RankingConfig
from kgplm_jax.probing.uhn import complete
from kgplm_jax.qa.reader import Reader
from kgplm_jax.ranking import files as ranking_files
from kgplm_jax.ranking.pararel import ParaRelProbe
from kgplm_jax.ranking.questions import ANY_RELATION, AnswerLists, Questions
from kgplm_jax.ranking.rank import RankProbe
from kgplm_jax.ranking.report import RankReport

GivenFacts = PathLike | Typed | Clozes
_READER, _ENTAILMENT = ReaderConfig().name, FactCheckSettings().reader.entailment


def load(name: PathLike = "roberta-base") -> "Model":
    """Loads a masked LM, a decoder or a fine-tuned model, by its hub name or from a folder."""
    return Model(Pretrained.find(str(name), kind=None))


class Model:
    def __init__(self, source: Pretrained) -> None:
        self._source = source
        self._checkers: dict[FactCheckSettings, Any] = {}
        source.check_weights()

    # Different methods need different heads, so the weights are loaded on first use.

    @functools.cached_property
    def _weights(self) -> Any:
        return log_probabilities.language_model(self._source)

    @functools.cached_property
    def _reader(self) -> Reader:
        return Reader(self._source)

    @functools.cached_property
    def _classifier(self) -> classifier.Classifier:
        return jax.device_put(classifier.load(self._source, trained_task(self._source)))

    @functools.cached_property
    def _generator(self) -> Generator:
        return Generator(weights.load(self._source))

    @functools.cached_property
    def _memory(self) -> Memory | GeneratedAnswers:
        if self._source.is_decoder:
            return GeneratedAnswers(self._source, self._generator)
        return Memory(self._source, self._weights, lesson_names.read(self._source))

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

    def generate(
        self,
        prompt: str | list[str],
        max_new_tokens: int = 64,
        *,
        chat: bool = False,
        temperature: float = 0.0,
        top_k: int = 50,
        top_p: float = 1.0,
        seed: int = 0,
    ) -> str | list[str]:
        """Returns the text with which a decoder goes on, or a list of them for a list of prompts.

        With `chat`, a prompt is a user's message in the chat template. A `temperature` above 0
        samples, among the `top_k` likeliest tokens and the first `top_p` of their probability.
        """
        source = self._source
        source.require_kind(DECODER)
        decoding = prompts.Decoding.of(source).sampling(temperature, top_k, top_p, seed)
        if not (isinstance(max_new_tokens, int) and max_new_tokens >= 1):
            raise UserError(f"max_new_tokens is {max_new_tokens!r}. Give a whole number from 1 on.")
        asked = prompts.checked(source, prompt, chat)
        found = self._generator.continuations(asked, max_new_tokens, decoding)
        texts = [source.tokenizer.decode(each.tokens, skip_special_tokens=True) for each in found]
        return texts[0] if isinstance(prompt, str) else texts

    def ask(self, question: str, documents: PathLike = "", *, reader: PathLike = _READER) -> Answer:
        """Answers a plain question or a cloze sentence: from the weights, or from `documents`."""
        if documents:
            from kgplm_jax.api import asking  # only this needs the readers of documents

            return asking.ask(question, documents, reader=reader)
        memory, asked = self._memory, [questions.Question.of(question, "The question")]
        questions.require_fit(asked, self._source)
        return memory.answers(asked)[0]

    def probe(
        self,
        facts: GivenFacts,
        *,
        uhn: bool = True,
        stop_words: Literal["drop", "keep"] = "drop",
        vocabulary: PathLike = "",
    ) -> Report:
        """Probes facts: a path, `{template: {subject: object}}` or `[(cloze sentence, answer)]`."""
        self._source.require_kind(ENCODER)
        read = _facts(facts)
        if stop_words not in ("drop", "keep"):
            raise UserError(f'stop_words is {stop_words!r}. Give "drop" or "keep".')
        ranking = RankingConfig(stop_words=stop_words, vocabulary=str(vocabulary))
        allowed = candidates.CandidateTokens.of(self._source, ranking)
        if uhn:
            complete(read)
        probe = lama.LamaProbe(read, self._source, allowed)
        return probe.report(probe.answers(self._weights, "Probing"))

    def rank(
        self,
        facts: GivenFacts,
        *,
        answers: PathLike | Sequence[str] | AnswerLists = "",
        score: Score = "statement",
        lite: bool = False,
        sample: int | None = None,
        seed: int = 0,
    ) -> RankReport:
        """Ranks each fact's possible answers: BEAR's, `answers`, or else its relation's objects."""
        _settings("rank", {"score": score, "data.sample": sample, "seed": seed})
        if isinstance(answers, str | os.PathLike):
            lists = ranking_files.read_answers(answers) if answers else None
        else:
            given = answers if isinstance(answers, Mapping) else {ANY_RELATION: answers}
            lists = {
                relation.casefold(): list(dict.fromkeys(checked_label(x, "answers") for x in own))
                for relation, own in given.items()
            }
        if isinstance(facts, str | os.PathLike):
            asked = ranking_files.read_questions(facts, lists, lite)
        elif lite:
            raise UserError("lite selects facts of BEAR-big. Give its folder, or leave lite out.")
        else:
            asked = Questions.of_facts(_facts(facts), lists)
        probe = RankProbe(asked.sampled(sample, seed), self._source, score)
        for line in probe.notes:
            progress.note(line)
        return probe.run(self._weights)

    def pararel(
        self, facts: PathLike, templates: PathLike, *, sample: int | None = None, seed: int = 0
    ) -> RankReport:
        """Asks each fact in every template of its relation, and measures consistency."""
        _settings("pararel", {"data.sample": sample, "seed": seed})
        paraphrases = ranking_files.read_templates(templates)
        probe = ParaRelProbe(read_facts(facts), paraphrases, self._source, sample, seed)
        return probe.run(self._weights)

    def check(
        self,
        sentence: str,
        threshold: float = FactCheckSettings().threshold,
        *,
        method: Literal["auto", "discriminator", "likelihood"] = "auto",
        corpus: PathLike = "",
        names: PathLike = "",
        labelled: PathLike = "",
        confidence: float = FactCheckSettings().confidence,
        reader: PathLike = _READER,
        entailment: PathLike = _ENTAILMENT,
    ) -> Checked:
        """Marks unlikely names or, with documents as `corpus`, gives a verdict."""
        # Imported here, because scikit-learn would double the time to the first `fill`.
        from kgplm_jax.fact_check.checker import Checker
        from kgplm_jax.fact_check.references import References

        self._source.require_kind(ENCODER)
        if not 0 <= threshold <= 1:
            raise UserError(f"threshold is {threshold}. Give a number from 0 to 1.")
        paths = {
            "data.corpus": corpus,
            "data.names": names,
            "data.labelled": labelled,
            "reader.name": reader,
            "reader.entailment": entailment,
        }
        config = _settings("fact_check", paths | {"method": method, "confidence": confidence})
        parsed = sentences.parse_all(self._source, {"The text": sentence})
        known = self._checkers.get(config)
        if not known or (known.references.index and known.references.index.is_outdated()):
            references = References.read(config, self._source)
            self._checkers[config] = Checker(self._weights, self._source, references)
        return self._checkers[config].check(parsed, threshold)[0]

    def answer(self, question: str, context: str, *, may_abstain: bool = False) -> str:
        """Returns the part of `context` that is the answer. With `may_abstain` it can be ""."""
        reader = self._reader
        if not (question.strip() and context.strip()):
            raise UserError("The question or the context is empty. Give both.")
        (found,) = reader.answers([(question.strip(), context)])
        return found.answer(may_abstain)

    def label(self, *texts: str, choices: Sequence[str] = ()) -> str | float:
        """Returns a classifier's class or score for one or two texts, or one of `choices`."""
        kind = "multiple_choice" if choices else "entailment" if len(texts) > 1 else ""
        source, spec = self._source, trained_task(self._source, kind)
        picks = spec.kind == "multiple_choice"
        wanted = 1 if spec.kind == "classification" else 2
        texts = (*texts, "") if picks and len(texts) == 1 else texts
        if len(texts) != wanted or (len(choices) < 2 if picks else choices):
            form = "context, question, choices=[...]" if picks else ", ".join(["text"] * wanted)
            raise UserError(f"{source.name} is fine-tuned for {spec.name}. Call label({form}).")
        cleaned = functools.partial(clean, as_written=spec.as_written)
        example = Example("1", tuple(map(cleaned, texts)), tuple(map(cleaned, choices)), None)
        inputs = EncodedSet([example], spec, source, source.check_length(spec.length, "kgplm_task"))
        (output,) = classifier.outputs(self._classifier, inputs, spec)
        decision = predictions.decide(output, spec)
        return decision if spec.graded else (choices or spec.classes)[decision]


def _facts(given: GivenFacts) -> Facts:
    if isinstance(given, str | os.PathLike):
        return read_facts(given)
    return typed_facts(given) if isinstance(given, Mapping) else cloze_facts(given)


def _settings(preset: str, values: Mapping[str, Any]) -> Any:
    """Checks arguments as the preset checks the keys that they stand for."""
    return presets.load(str(presets.shipped()[preset]), values)
