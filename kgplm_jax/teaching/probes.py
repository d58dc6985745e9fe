"""What the recipe also measures: ordinary text, ranked answers and the quiz's held-out sets."""

import random
from collections.abc import Iterator

import msgspec

from data_prep.common.errors import UserError
from kgplm_jax.facts import false_answers
from kgplm_jax.facts.fact import Fact, Facts
from kgplm_jax.huggingface.pretrained import Pretrained
from kgplm_jax.inference import batching
from kgplm_jax.inference.statements import all_fit
from kgplm_jax.models.heads import KgPLM
from kgplm_jax.pretraining.probes import Measurement, Probes
from kgplm_jax.probing.lama import ProbeAnswer
from kgplm_jax.ranking.questions import Question, Questions
from kgplm_jax.ranking.rank import RankProbe
from kgplm_jax.teaching.quiz import HELD_OUT
from kgplm_jax.teaching.retention import built_in
from kgplm_jax.teaching.retention.built_in import FACTS_SET
from kgplm_jax.teaching.retention.general_loss import GeneralLoss
from kgplm_jax.teaching.settings import RecipeProbeConfig
from kgplm_jax.training.loop import Evaluation
from kgplm_jax.workdir.folder import Workdir

RANKED = " (ranked)"  # ends the key of a set's ranked answers in `Measurement.examples`


CHOICES = 10  # at most


class GeneralProbes(Probes):
    def __init__(self, config: RecipeProbeConfig, facts: Facts | None, source: Pretrained) -> None:
        super().__init__(config, facts, source)
        held_out = built_in.sentences(built_in.HELD_OUT_TEXT)
        self.general = GeneralLoss(held_out, source) if config.general else None

    def measure(self, model: KgPLM, step: int) -> Measurement:
        now = super().measure(model, step)
        if self.general:
            now = now._replace(losses=(losses := self.general.losses(model)))
            now.results[built_in.TEXT_SET] = {"masked_lm_loss": float(losses.mean())}
        return now


def multiple_choice(facts: list[Fact], lengths: dict[Fact, int]) -> Iterator[Question]:
    draws = random.Random(0)
    for fact, others in false_answers.pick(facts, CHOICES - 1, 0, lengths.__getitem__):
        answers = draws.sample([fact.object, *others], 1 + len(others))  # a tie goes to the first
        if others:
            right, gaps = (answers.index(fact.object),), (fact.around_answer(),)
            yield Question(fact.relation, fact.subject, fact.object, gaps, tuple(answers), right, 0)


class RankingProbes(GeneralProbes):
    """A set with answers of several tokens is also asked as multiple choice.

    For P@1, a model must spell every token in one pass. That reads near 0 both before and after
    training, though the model may prefer the right answer.
    """

    def __init__(self, config: RecipeProbeConfig, facts: Facts | None, source: Pretrained) -> None:
        super().__init__(config, facts, source)
        self.ranking, sets = None, {}
        if self.probe:
            lengths = {fact: len(each.answer) for fact, each in self.probe.questions.items()}
            for name, members in self.probe.sets.items():
                if name != FACTS_SET and any(lengths[fact] > 1 for fact in members):
                    asked = multiple_choice(members, lengths)
                    sets[name] = [x for x in asked if all_fit(source, x.gaps, x.answers)]
        if sets := {name: asked for name, asked in sets.items() if asked}:
            self.ranking = RankProbe(Questions("probe.path", sets), source, "span")

    def measure(self, model: KgPLM, step: int) -> Measurement:
        now = super().measure(model, step)
        if self.ranking:
            report = self.ranking.run(batching.in_float32(model), caption=None)
            for name, scores in report.results.items():
                now.results[name] |= {
                    f"ranked_{x}": scores[x] for x in ("accuracy", "mrr", "chance")
                }
            for line in report.predictions:
                question = line["question"].replace("___", "[MASK]")
                answer = ProbeAnswer(question, line["answer"], line["prediction"], line["right"])
                now.examples.setdefault(line["set"] + RANKED, []).append(answer)
        return now


class QuizProbes(RankingProbes):
    """After step `switch`, the held-out sets keep the scores that they had at that step."""

    def __init__(
        self,
        config: RecipeProbeConfig,
        facts: Facts | None,
        source: Pretrained,
        switch: int,
        workdir: Workdir,
    ) -> None:
        super().__init__(config, facts, source)
        self.switch, self.workdir, self.file = switch, workdir, workdir.path / "held_out.json"

    def evaluations(self) -> list[Evaluation]:
        return [*super().evaluations(), Evaluation(self.score, self.switch)]

    def measure(self, model: KgPLM, step: int) -> Measurement:
        now = super().measure(model, step)
        names = [name for name in now.examples if name.removesuffix(RANKED) in HELD_OUT]
        if step == self.switch:  # saved, because a resumed run cannot measure this again
            held_out = {name: (now.results.get(name), now.examples[name]) for name in names}
            self.workdir.save({self.file.name: msgspec.to_builtins(held_out)})
        elif step > self.switch:
            if (held_out := self.workdir.read(self.file)) is None:
                raise UserError(f"{self.workdir.home} lacks {self.file.name}. Start a new run.")
            for name in names:
                del now.examples[name]  # the file of an older version has no ranked answers
            for name, (scores, examples) in held_out.items():
                now.examples[name] = [ProbeAnswer(*each) for each in examples]
                now.results.update({name: scores} if scores else {})
        return now
