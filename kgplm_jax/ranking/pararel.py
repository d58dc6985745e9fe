"""Asks each fact in several paraphrases, and measures consistency (ParaRel, Elazar et al. 2021)."""

import copy
import functools
import math
import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from data_prep.common.errors import UserError, listed
from data_prep.facts.fact import Facts, by_relation
from kgplm_jax.huggingface.pretrained import Pretrained
from kgplm_jax.inference import masked_texts, statements
from kgplm_jax.inference.masked_texts import Place
from kgplm_jax.ranking.questions import Gap, Question, Questions
from kgplm_jax.ranking.report import RankReport, with_interval
from kgplm_jax.workdir.folder import Workdir

if TYPE_CHECKING:
    from kgplm_jax.models.heads import CausalLM, KgPLM

# A subject of these relations has many true objects, so the paper scores them apart.
MANY_TO_MANY = frozenset({"p39", "p47", "p108", "p190", "p463", "p530", "p1303"})
_TOKENS_IN_A_PROMPT = 16  # only to size the saved parts

Answered = tuple[Question, list[int]]  # with the answer that was chosen in each paraphrase


class ParaRelProbe:
    """As in the paper, the candidates are a relation's objects that are one token.

    A decoder reads a sentence with each candidate, unless only punctuation follows that.
    """

    def __init__(
        self,
        facts: Facts,
        templates: Mapping[str, Sequence[str]],
        source: Pretrained,
        sample: int | None = None,
        seed: int = 0,
    ) -> None:
        objects = (f" {each}" for own in facts.objects.values() for each in own)
        ids, ordinary = masked_texts.token_ids(source.tokenizer, objects), source.is_ordinary
        self.tokens = {
            x[1:]: own[0] for x, own in ids.items() if len(own) == 1 and ordinary[own[0]]
        }
        questions = Questions(facts.path, skipped=copy.deepcopy(facts.skipped))
        relations = {fact.relation for fact in facts.distinct()}
        if not any(len(templates.get(each.casefold(), ())) > 1 for each in relations):
            raise UserError(
                f"No relation of {facts.path} ({listed(sorted(relations))}) has two templates in "
                "data.templates. Name each file of templates after its relation."
            )
        for name, members in facts.sets.items():
            for relation, own in by_relation(members).items():
                if len(paraphrases := templates.get(relation.casefold(), ())) < 2:
                    questions.skipped[name]["no_paraphrases"] += len(own)
                    continue
                named = [fact for fact in own if fact.subject]
                short = [fact for fact in named if any(x in self.tokens for x in fact.answers)]
                questions.skipped[name] += Counter(
                    no_subject=len(own) - len(named), several_tokens=len(named) - len(short)
                )
                answers = [each for each in facts.objects[name, relation] if each in self.tokens]
                suffix = " N-M" * (relation.casefold() in MANY_TO_MANY)
                questions.add(name + suffix, short, answers, paraphrases)
        if not questions.sets:
            raise UserError(
                f"No relation of {facts.path} has facts with a subject, and two objects that are "
                f"each one token of {source.name}. For longer answers, use the preset rank."
            )
        self.source = source
        self.questions = questions.sampled(sample, seed).fitted(
            lambda each: each if statements.all_fit(source, each.gaps, each.answers[:1]) else None
        )

    def run(self, model: "KgPLM | CausalLM", workdir: Workdir | None = None) -> RankReport:
        """With a `workdir`, it resumes from the answers that are saved there."""
        from kgplm_jax.ranking.resumable import in_parts

        prompts, choose = list(self.questions.prompts()), functools.partial(self._choose, model)
        costs = [_TOKENS_IN_A_PROMPT] * len(prompts)
        chosen = iter(in_parts(choose, prompts, costs, "Probing", workdir))
        results, relations, lines = {}, {}, []
        for name, members in self.questions.sets.items():
            groups: dict[str, list[Answered]] = defaultdict(list)
            for question in members:
                groups[question.relation].append((question, [next(chosen) for _ in question.gaps]))
            results[name] = _metrics(list(groups.values())) | {"relations": len(groups)}
            relations[name] = {relation: _metrics([own]) for relation, own in groups.items()}
            lines += [_prediction(name, *pair) for own in groups.values() for pair in own]
        results = dict(sorted(results.items()))
        return RankReport(self.source.name, results, relations, lines, self.questions.skipped)

    def _choose(
        self, model: "KgPLM | CausalLM", prompts: Sequence[tuple[str, Question, int]]
    ) -> list[int]:
        from kgplm_jax.inference.log_probabilities import at_places, of_statements

        asked = [(own.gaps[n], own.answers) for _, own, n in prompts]
        is_whole = [self.source.is_decoder and bool(re.search(r"\w", x[1])) for x, _ in asked]
        whole = [each for each, is_own in zip(asked, is_whole, strict=True) if is_own]
        single = [each for each, is_own in zip(asked, is_whole, strict=True) if not is_own]
        filled = ((before, x, after) for (before, after), own in whole for x in own)
        sums = of_statements(model, self.source, filled, "statement")
        places = self._places([gap for gap, _ in single])
        tokens = ([self.tokens[x] for x in own] for _, own in single)
        scores = {
            True: iter(np.split(sums, np.cumsum([len(own) for _, own in whole]))),
            False: iter(at_places(model, list(zip(places, tokens, strict=True)))),
        }
        return [int(next(scores[each]).argmax()) for each in is_whole]

    def _places(self, gaps: Sequence[Gap]) -> list[Place]:
        """Returns where the model predicts each gap's token."""
        tokenizer = self.source.tokenizer
        if not self.source.is_decoder:
            texts = masked_texts.with_masks(tokenizer, ((x, (0,), y) for x, y in gaps))
            return [each.places[0] for each in texts]
        filled = masked_texts.encode(tokenizer, ((x, next(iter(self.tokens)), "") for x, _ in gaps))
        return [each[0][0] for each in statements.terms(self.source, filled, "answer")]


def _prediction(name: str, question: Question, chosen: list[int]) -> dict[str, Any]:
    return {
        "set": name,
        "relation": question.relation,
        "subject": question.subject,
        "answer": question.object,
        "predictions": [question.answers[index] for index in chosen],
        "right": [index in question.true for index in chosen],
    }


def _metrics(relations: list[list[Answered]]) -> dict[str, float]:
    """Averages over each relation's facts, and then over the relations."""
    answered = [pair for own in relations for pair in own]
    weights = [1 / len(own) for own in relations for _ in own]
    measures = {
        "accuracy": lambda question, chosen: chosen[0] in question.true,
        "consistency": lambda _, chosen: _agreeing_pairs(chosen),
        "consistent_accuracy": lambda question, chosen: set(chosen) <= set(question.true),
    }
    metrics: dict[str, float] = {}
    for key, measure in measures.items():
        metrics |= with_interval(key, [measure(*pair) for pair in answered], weights)
    majority = [question.majority in question.true for question, _ in answered]
    mean = with_interval("majority", majority, weights)["majority"]
    return metrics | {"majority": mean, "facts": len(answered)}


def _agreeing_pairs(chosen: list[int]) -> float:
    """Returns the share of the pairs of paraphrases that get the same answer."""
    agreeing = sum(math.comb(count, 2) for count in Counter(chosen).values())
    return agreeing / math.comb(len(chosen), 2)
