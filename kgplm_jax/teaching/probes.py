"""What `teach` measures beyond other presets: ranked answers, and the quiz's held-out sets."""

import msgspec

from data_prep.common.errors import UserError
from kgplm_jax.huggingface.pretrained import Pretrained
from kgplm_jax.inference import batching
from kgplm_jax.inference.statements import all_fit
from kgplm_jax.models.heads import KgPLM
from kgplm_jax.pretraining.probes import Measurement, Probes
from kgplm_jax.pretraining.settings import ProbeConfig
from kgplm_jax.probing.facts import Facts
from kgplm_jax.probing.lama import ProbeAnswer
from kgplm_jax.ranking.questions import Questions
from kgplm_jax.ranking.rank import RankProbe
from kgplm_jax.retention.built_in import FACTS_SET
from kgplm_jax.teaching import choices
from kgplm_jax.teaching.quiz import HELD_OUT
from kgplm_jax.training.loop import Evaluation
from kgplm_jax.workdir.folder import Workdir

RANKED = " (ranked)"  # ends the key of a set's ranked answers in `Measurement.examples`


class RankingProbes(Probes):
    """A set with answers of several tokens is also asked as multiple choice."""

    def __init__(self, config: ProbeConfig, facts: Facts | None, source: Pretrained) -> None:
        super().__init__(config, facts, source)
        self.ranking, sets = None, {}
        if self.probe:
            lengths = {fact: len(each.answer) for fact, each in self.probe.questions.items()}
            for name, members in self.probe.sets.items():
                if name != FACTS_SET and any(lengths[fact] > 1 for fact in members):
                    asked = choices.questions(members, lengths)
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
        config: ProbeConfig,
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
