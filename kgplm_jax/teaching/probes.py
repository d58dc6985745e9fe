"""Measures the quiz's held-out sets before their text is taught, and keeps those answers."""

import msgspec

from data_prep.common.errors import UserError
from kgplm_jax.huggingface.pretrained import Pretrained
from kgplm_jax.models.heads import KgPLM
from kgplm_jax.pretraining.probes import Measurement, Probes
from kgplm_jax.pretraining.settings import ProbeConfig
from kgplm_jax.probing.facts import Facts
from kgplm_jax.probing.lama import ProbeAnswer
from kgplm_jax.teaching.quiz import HELD_OUT
from kgplm_jax.training.loop import Evaluation
from kgplm_jax.workdir.folder import Workdir


class QuizProbes(Probes):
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
        if step == self.switch:  # saved, because a resumed run cannot measure this again
            names = [name for name in HELD_OUT if name in now.results]
            held_out = {name: (now.results[name], now.examples[name]) for name in names}
            self.workdir.save({self.file.name: msgspec.to_builtins(held_out)})
        elif step > self.switch:
            if (held_out := self.workdir.read(self.file)) is None:
                raise UserError(f"{self.workdir.home} lacks {self.file.name}. Start a new run.")
            for name, (scores, examples) in held_out.items():
                now.results[name], now.examples[name] = scores, [ProbeAnswer(*e) for e in examples]
        return now
