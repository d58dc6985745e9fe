"""Asks a masked LM cloze questions: the LAMA probe (Petroni et al. 2019).

Facts in LAMA's layout are scored under the protocol of KgPLM's Table 3. Any other set has one P@1
over all its facts, with answers of any length and with stop words among the candidates.

A decoder is asked to continue the text before the answer, so it gets only facts whose subject
comes first. A plain question goes through its chat template.

Build a probe once, and call it with any number of models. Only the first call compiles.

    probe = LamaProbe(facts, source)  # see data_prep.facts.files
    answers = probe.answers(model)
    probe.results(answers)  # {set: {"p_at_1": ..., "facts": ...}}
    probe.examples(answers)  # {set: [ProbeAnswer(question, expected, predicted, right)]}

Every call gives the examples in the same order, so those of two models can be paired.
"""

import copy
from collections import defaultdict
from collections.abc import Iterable, Mapping
from statistics import fmean
from typing import Any, NamedTuple

from data_prep.common.errors import UserError
from data_prep.facts.fact import Fact, Facts, by_relation, is_reply
from kgplm_jax.huggingface.pretrained import Pretrained
from kgplm_jax.inference import batching, fill_mask, masked_texts, prompts
from kgplm_jax.models.heads import CausalLM, KgPLM
from kgplm_jax.probing.candidates import CandidateTokens, spellings
from kgplm_jax.probing.report import RelationScores, Report
from kgplm_jax.probing.settings import RankingConfig
from kgplm_jax.workdir.folder import Results

TOP = 10
_PREDICTION_KEYS = "prediction", "right", "pieces", "rank", "top"  # as predictions.jsonl has them


class Prediction(NamedTuple):
    prediction: str
    right: bool
    length: int  # the number of tokens in the answer
    rank: int | None  # the rank of a single-token answer, if it is a candidate
    top: list[tuple[str, float]]  # for a single-token answer: the best (token, probability) pairs


class ProbeAnswer(NamedTuple):
    question: str  # with one [MASK]
    expected: str
    predicted: str
    right: bool  # also if the prediction is an alias or another true object


class LamaProbe:
    """Turns facts into masked texts and scores a model on them. A repeated fact is asked once."""

    def __init__(
        self, facts: Facts, source: Pretrained, candidates: CandidateTokens | None = None
    ) -> None:
        self.source = source
        self.candidates = candidates or CandidateTokens.of(source, RankingConfig())
        self._spellings = spellings(source)
        asked = (_continued if source.is_decoder else _masked_texts)(
            source.tokenizer, facts.distinct()
        )
        usable = {f: [q for q in each if not self._skip_reason(q)] for f, each in asked.items()}
        skip_reasons = {f: self._skip_reason(asked[f][0]) for f in asked if not usable[f]}
        # A fact has a masked text for each of its answers. `questions` has the first one.
        self._options = {fact: each for fact, each in usable.items() if each}
        self.questions = {fact: each[0] for fact, each in self._options.items()}

        self.skipped = copy.deepcopy(facts.skipped)
        sets = defaultdict(list)
        for name, members in facts.sets.items():
            for fact in members:
                if reason := skip_reasons.get(fact):
                    self.skipped[name][reason] += 1
                else:
                    starred = fact.lama_protocol and len(self.questions[fact].answer) > 1
                    sets[f"{name}*" if starred else name].append(fact)
        if not sets:
            reasons = ", ".join(sorted({str(reason) for reason in skip_reasons.values()}))
            raise UserError(
                f"No fact in {facts.path} can be used with {source.name} ({reasons}). "
                "Give shorter facts, with answers that its vocabulary can spell."
            )
        self.sets = {name: sets[name] for name in sorted(sets, key=lambda n: (n.endswith("*"), n))}

    def _skip_reason(self, question: masked_texts.MaskedText) -> str | None:
        answer = list(question.answer)
        if len(question.tokens) > self.source.sizes.max_length:
            return "too_long"
        if question.first_mask < 0:
            return "answer_before_subject"
        if not answer or not self.candidates.ordinary[answer].all():
            return "unknown_token"
        if len(answer) == 1 and not self.candidates.listed[answer[0]]:
            return "outside_vocabulary"
        return None

    def scores(self, model: KgPLM | CausalLM) -> Results:
        return self.results(self.answers(model))

    def results(self, answers: Mapping[Fact, Prediction]) -> Results:
        return {name: score(members, answers) for name, members in self.sets.items()}

    def answers(
        self, model: KgPLM | CausalLM, caption: str | None = None
    ) -> dict[Fact, Prediction]:
        model = batching.in_float32(model)
        asked = dict.fromkeys(each for options in self._options.values() for each in options)
        return self.rank(model, fill_mask.at_masks(model, asked, caption))

    def examples(self, answers: Mapping[Fact, Prediction]) -> dict[str, list[ProbeAnswer]]:
        return {
            name: [ProbeAnswer(fact.question, fact.object, *answers[fact][:2]) for fact in members]
            for name, members in self.sets.items()
        }

    def rank(self, model: KgPLM | CausalLM, states: fill_mask.States) -> dict[Fact, Prediction]:
        """Ranks the candidates at the masks. Only this cheap step depends on `ranking`."""

        def competing(fact: Fact, question: masked_texts.MaskedText) -> str:
            if len(question.answer) > 1:
                return "ordinary"
            return "whole_answers" if fact.lama_protocol else "listed"

        groups: dict[str, dict[masked_texts.MaskedText, Any]] = defaultdict(dict)
        for fact, options in self._options.items():
            for each in options:
                groups[competing(fact, each)][each] = states[each]
        filled = {
            tokens: fill_mask.rank(model, group, getattr(self.candidates, tokens), TOP)
            for tokens, group in groups.items()
        }
        return {
            fact: _best([self._answer(filled[competing(fact, each)][each]) for each in options])
            for fact, options in self._options.items()
        }

    def report(self, answers: Mapping[Fact, Prediction]) -> Report:
        relations, sets_of = [], defaultdict(list)
        for name, members in self.sets.items():
            for relation, facts in by_relation(members).items():
                row = self.source.name, name, relation, facts[0].template
                relations.append(RelationScores(*row, **score(facts, answers)))
            for fact in members:
                sets_of[fact].append(name)
        predictions = [
            {
                "sets": names,
                "relation": fact.relation,
                "subject": fact.subject,
                "question": "___".join(fact.around_answer()),
                "answer": fact.object,
                **({"other_answers": fact.others} if fact.others else {}),
                **dict(zip(_PREDICTION_KEYS, answers[fact], strict=True)),
            }
            for fact, names in sets_of.items()
        ]
        return Report(self.source.name, self.results(answers), relations, predictions, self.skipped)

    def _answer(self, filled: fill_mask.Filled) -> Prediction:
        ranks = filled.ranks.tolist()
        right = all(rank == 1 for rank in ranks)
        if len(ranks) > 1:
            # A decoder was given the right tokens, so its own answer ends at its first mistake.
            is_cut = self.source.is_decoder and not right
            count = 1 + [rank == 1 for rank in ranks].index(False) if is_cut else len(ranks)
            text = self.source.tokenizer.decode(filled.best[:count, 0].tolist()).strip()
            return Prediction(text, right, len(ranks), None, [])
        best = zip(filled.best[0].tolist(), filled.probabilities[0].tolist(), strict=True)
        top = [(self._spellings[token], round(p, 6)) for token, p in best if p > 0]
        return Prediction(top[0][0] if top else "", right, 1, ranks[0] or None, top)


def _masked_texts(tokenizer: Any, facts: list[Fact]) -> dict[Fact, list[masked_texts.MaskedText]]:
    """Returns a masked text for each answer of each fact."""
    each = [(fact, fact._replace(object=answer)) for fact in facts for answer in fact.answers]
    lamas = [one for _, one in each if one.lama_protocol]
    ids = masked_texts.token_ids(tokenizer, map(Fact.spaced_object, lamas))
    apart, in_place = [], []
    for _, one in each:
        before, after = one.around_answer()
        if one.lama_protocol:
            apart.append((before, ids[one.spaced_object()], after))
        else:
            in_place.append((before, one.object, after))
    made = {
        True: iter(masked_texts.with_masks(tokenizer, apart)),
        False: iter(masked_texts.masked_in_place(tokenizer, in_place)),
    }
    texts = defaultdict(list)
    for fact, _ in each:
        texts[fact].append(next(made[fact.lama_protocol]))
    return texts


def _continued(tokenizer: Any, facts: list[Fact]) -> dict[Fact, list[masked_texts.MaskedText]]:
    """The same for a decoder. A text gets no `first_mask` if it lacks what the fact is about."""
    each = [(fact, fact._replace(object=answer)) for fact in facts for answer in fact.answers]
    ids = masked_texts.token_ids(tokenizer, (one.spaced_object() for _, one in each))
    starts, texts = _prompts(tokenizer, [one for _, one in each]), defaultdict(list)
    for (fact, one), start in zip(each, starts, strict=True):
        text = masked_texts.following(start, ids[one.spaced_object()])
        before, after = fact.around_answer()
        comes_late = not before.strip() or (fact.subject in after and fact.subject not in before)
        texts[fact].append(text._replace(first_mask=-1) if comes_late else text)
    return texts


def _prompts(tokenizer: Any, facts: list[Fact]) -> list[masked_texts.TokenIds]:
    """Returns the tokens before each answer. A plain question is put in any chat template."""
    sides = [fact.around_answer() for fact in facts]
    questions = [each for each in sides if tokenizer.chat_template and is_reply(*each)]
    messages = prompts.of_messages(tokenizer, [before.strip() for before, _ in questions])
    found = dict(zip(questions, messages, strict=True))
    others = [each for each in sides if each not in found]
    texts = prompts.of_texts(tokenizer, [before.rstrip() for before, _ in others])
    found.update(zip(others, texts, strict=True))
    return [found[each] for each in sides]


def _best(options: list[Prediction]) -> Prediction:
    """Returns the prediction for a fact's first answer, with the best outcome of any answer."""
    first = options[0]
    if right := next((each for each in options if each.right), None):
        rank = 1 if first.length == 1 else None
        return first._replace(prediction=right.prediction, right=True, rank=rank)
    ranks = [each.rank for each in options if each.rank and first.length == 1]
    return first._replace(rank=min(ranks, default=None))


def score(facts: Iterable[Fact], answers: Mapping[Fact, Prediction]) -> dict[str, Any]:
    """Returns percentages, which LAMA averages over relations. P@10 and MRR need single tokens."""
    facts = list(facts)
    parts = by_relation(facts).values() if facts[0].lama_protocol else [facts]
    groups = [[answers[fact] for fact in members] for members in parts]
    measures = {"p_at_1": lambda answer: answer.right}
    if all(answer.length == 1 for group in groups for answer in group):
        measures["p_at_10"] = lambda answer: answer.rank is not None and answer.rank <= 10
        measures["mrr"] = lambda answer: 1 / answer.rank if answer.rank else 0
    scores = {
        name: 100 * fmean(fmean(map(measure, group)) for group in groups)
        for name, measure in measures.items()
    }
    return scores | {"facts": sum(map(len, groups))}
