"""Ranks each fact's possible answers by likelihood, as BEAR does (Wiland et al. 2024)."""

import functools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from statistics import fmean
from typing import TYPE_CHECKING, Any

import numpy as np

from data_prep.common.errors import listed
from kgplm_jax.huggingface.pretrained import Pretrained
from kgplm_jax.inference import statements
from kgplm_jax.inference.masked_texts import TokenIds, token_ids
from kgplm_jax.inference.statements import Score
from kgplm_jax.ranking.questions import Gap, Question, Questions
from kgplm_jax.ranking.report import RankReport, with_interval
from kgplm_jax.workdir.folder import Workdir

if TYPE_CHECKING:
    from kgplm_jax.models.heads import CausalLM, KgPLM

_CHARACTERS_PER_TOKEN = 4  # only to estimate the time left

Prompt = tuple[str, Question, int]


class RankProbe:
    """The constructor does not import JAX."""

    notes: Sequence[str] = ()

    def __init__(self, questions: Questions, source: Pretrained, score: Score) -> None:
        self.source, self.score = source, score
        self._tokens = functools.cache(self._tokenized)
        self.questions = questions.fitted(self._fit)
        lists = {each.answers for members in self.questions.sets.values() for each in members}
        unknown = source.tokenizer.unk_token_id
        pairs = (pair for own in lists for pair in zip(own, self._tokens(own), strict=True))
        if unspelled := sorted({answer for answer, tokens in pairs if unknown in tokens}):
            self.notes = [
                f"warning: the vocabulary of {source.name} cannot spell {len(unspelled):,} "
                f"answers, so their scores say little: {listed(unspelled, 5)}"
            ]

    def _tokenized(self, answers: tuple[str, ...]) -> list[TokenIds]:
        ids = token_ids(self.source.tokenizer, (f" {each}" for each in answers))
        return [ids[f" {each}"] for each in answers]

    def _fit(self, question: Question) -> Question | None:
        """Drops overlong answers. An answer with the same tokens as a true one is true."""
        tokens, unknown = self._tokens(question.answers), self.source.tokenizer.unk_token_id
        true = {tokens[n] for n in question.true if unknown not in tokens[n]}
        alike = {n for n, own in enumerate(tokens) if own in true}
        question = question._replace(true=tuple(sorted({*question.true, *alike})))
        most = self.source.sizes.max_length // 2
        if len(kept := [n for n, own in enumerate(tokens) if len(own) <= most]) < len(tokens):
            question = question.keeping(kept)
        fits = question.true and statements.all_fit(self.source, question.gaps, question.answers)
        return question if fits else None

    def run(
        self,
        model: "KgPLM | CausalLM",
        workdir: Workdir | None = None,
        caption: str | None = "Ranking",
    ) -> RankReport:
        """With a `workdir`, it resumes from the scores that are saved there."""
        from kgplm_jax.ranking.resumable import in_parts

        prompts = list(self.questions.prompts())
        costs = [self._cost(question.gaps[n], question.answers) for _, question, n in prompts]
        scores = in_parts(functools.partial(self.scores, model), prompts, costs, caption, workdir)
        lines = [_prediction(*prompt, own) for prompt, own in zip(prompts, scores, strict=True)]
        ranks = iter(line["rank"] for line in lines)
        results, relations = {}, {}
        for name, members in self.questions.sets.items():
            ranked = [(each, [next(ranks) for _ in each.gaps]) for each in members]
            groups = defaultdict(list)
            for pair in ranked:
                groups[pair[0].relation].append(pair)
            results[name] = _metrics(ranked)
            relations[name] = {relation: _metrics(own) for relation, own in groups.items()}
        return RankReport(self.source.name, results, relations, lines, self.questions.skipped)

    def scores(self, model: "KgPLM | CausalLM", prompts: Sequence[Prompt]) -> list[list[float]]:
        """Returns the log-likelihood of each possible answer of each prompt."""
        from kgplm_jax.inference.log_probabilities import of_statements

        filled = (each for _, own, n in prompts for each in _filled(own.gaps[n], own.answers))
        scores = iter(of_statements(model, self.source, filled, self.score).round(5).tolist())
        return [[next(scores) for _ in question.answers] for _, question, _ in prompts]

    def _cost(self, gap: Gap, answers: Sequence[str]) -> int:
        answer = 1 + len(answers[len(answers) // 2]) // _CHARACTERS_PER_TOKEN
        length = 2 + answer + len("".join(gap)) // _CHARACTERS_PER_TOKEN
        if self.source.is_decoder:
            return len(answers) * length // 2
        passes = {
            "statement": len(answers) * (length - 2),
            "answer": len(answers) * answer,
            "span": min(len(answers), 2 * answer),
        }
        return length * passes[self.score]


def _filled(gap: Gap, answers: Sequence[str]) -> Iterator[tuple[str, str, str]]:
    """Yields each statement in three parts, with a capital first letter."""
    before, after = gap
    for answer in answers:
        yield (_capital(before), answer, after) if before else ("", _capital(answer), after)


def _capital(text: str) -> str:
    return text[:1].upper() + text[1:]


def _prediction(name: str, question: Question, number: int, scores: list[float]) -> dict[str, Any]:
    """The rank is that of the best true answer. Of equal scores, the earlier answer comes first."""
    order = np.argsort(np.negative(scores), kind="stable")
    rank = 1 + int(np.isin(order, question.true).argmax())
    return {
        "set": name,
        "relation": question.relation,
        "subject": question.subject,
        "template": number,
        "question": "___".join(question.gaps[number]),
        "answer": question.object,
        "prediction": question.answers[order[0]],
        "right": rank == 1,
        "rank": rank,
        "scores": scores,
    }


def _metrics(ranked: list[tuple[Question, list[int]]]) -> dict[str, float]:
    """A fact's templates are averaged first: they are not independent evidence."""
    return {
        **with_interval("accuracy", [fmean(rank == 1 for rank in own) for _, own in ranked]),
        **with_interval("mrr", [fmean(1 / rank for rank in own) for _, own in ranked]),
        "chance": 100 * fmean(len(each.true) / len(each.answers) for each, _ in ranked),
        "majority": 100 * fmean(each.majority in each.true for each, _ in ranked),
        "facts": len(ranked),
    }
