"""The LAMA probe (Petroni et al. 2019), under the protocol of KgPLM's Table 3."""

import copy
from collections import defaultdict
from collections.abc import Iterable, Mapping
from statistics import fmean
from typing import Any, NamedTuple

from data_prep.common.errors import UserError
from kgplm_jax.huggingface.pretrained import Pretrained
from kgplm_jax.inference import batching, fill_mask, masked_texts
from kgplm_jax.models.heads import KgPLM
from kgplm_jax.probing.candidates import CandidateTokens, spellings
from kgplm_jax.probing.facts import Fact, Facts, by_relation
from kgplm_jax.probing.report import RelationScores, Report
from kgplm_jax.probing.settings import RankingConfig
from kgplm_jax.workdir.folder import Results

TOP = 10


class Prediction(NamedTuple):
    prediction: str
    right: bool
    pieces: int  # the number of tokens in the answer
    rank: int | None  # the rank of a single-token answer, if it is a candidate
    top: list[tuple[str, float]]  # for a single-token answer: the best (token, probability) pairs


class LamaProbe:
    """Turns facts into masked texts and scores a model on them. A repeated fact is asked once."""

    def __init__(
        self, facts: Facts, source: Pretrained, candidates: CandidateTokens | None = None
    ) -> None:
        self.source = source
        self.candidates = candidates or CandidateTokens.of(source, RankingConfig())
        self._spellings = spellings(source)
        distinct = facts.distinct()
        answers = masked_texts.token_ids(source.tokenizer, map(Fact.spaced_object, distinct))
        gaps = (
            (before, answers[fact.spaced_object()], after)
            for fact in distinct
            for before, after in [fact.around_answer()]
        )
        asked = dict(zip(distinct, masked_texts.with_masks(source.tokenizer, gaps), strict=True))
        skip_reasons = {fact: self._skip_reason(question) for fact, question in asked.items()}
        self.questions = {fact: each for fact, each in asked.items() if not skip_reasons[fact]}

        self.skipped = copy.deepcopy(facts.skipped)
        sets = defaultdict(list)
        for name, members in facts.sets.items():
            for fact in members:
                if reason := skip_reasons[fact]:
                    self.skipped[name][reason] += 1
                else:
                    sets[name if len(asked[fact].answer) == 1 else f"{name}*"].append(fact)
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
        if not answer or not self.candidates.ordinary[answer].all():
            return "unknown_token"
        if len(answer) == 1 and not self.candidates.listed[answer[0]]:
            return "outside_vocabulary"
        return None

    def scores(self, model: KgPLM) -> Results:
        return self.results(self.answers(model))

    def results(self, answers: Mapping[Fact, Prediction]) -> Results:
        return {name: score(members, answers) for name, members in self.sets.items()}

    def answers(self, model: KgPLM, caption: str | None = None) -> dict[Fact, Prediction]:
        model = batching.in_float32(model)
        return self.rank(model, fill_mask.at_masks(model, self.questions.values(), caption))

    def rank(self, model: KgPLM, states: fill_mask.States) -> dict[Fact, Prediction]:
        """Ranks the candidates at the masks. Only this cheap step depends on `ranking`."""
        asked = self.questions.values()
        single = {each: states[each] for each in asked if len(each.answer) == 1}
        multiple = {each: states[each] for each in asked if len(each.answer) > 1}
        filled = fill_mask.rank(model, single, self.candidates.whole_answers, TOP)
        filled |= fill_mask.rank(model, multiple, self.candidates.ordinary, TOP)
        return {fact: self._answer(filled[each]) for fact, each in self.questions.items()}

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
                **answers[fact]._asdict(),
            }
            for fact, names in sets_of.items()
        ]
        return Report(self.source.name, self.results(answers), relations, predictions, self.skipped)

    def _answer(self, filled: fill_mask.Filled) -> Prediction:
        ranks = filled.ranks.tolist()
        right = all(rank == 1 for rank in ranks)
        if len(ranks) > 1:
            text = self.source.tokenizer.decode(filled.best[:, 0].tolist()).strip()
            return Prediction(text, right, len(ranks), None, [])
        best = zip(filled.best[0].tolist(), filled.probabilities[0].tolist(), strict=True)
        top = [(self._spellings[token], round(p, 6)) for token, p in best if p > 0]
        return Prediction(top[0][0] if top else "", right, 1, ranks[0] or None, top)


def score(facts: Iterable[Fact], answers: Mapping[Fact, Prediction]) -> dict[str, Any]:
    """Returns percentages averaged over relations. P@10 and MRR need single-token answers."""
    groups = [[answers[fact] for fact in members] for members in by_relation(facts).values()]
    measures = {"p_at_1": lambda answer: answer.right}
    if all(answer.pieces == 1 for group in groups for answer in group):
        measures["p_at_10"] = lambda answer: answer.rank is not None and answer.rank <= 10
        measures["mrr"] = lambda answer: 1 / answer.rank if answer.rank else 0
    scores = {
        name: 100 * fmean(fmean(map(measure, group)) for group in groups)
        for name, measure in measures.items()
    }
    return scores | {"facts": sum(map(len, groups))}
