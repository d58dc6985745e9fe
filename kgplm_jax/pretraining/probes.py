"""Probes facts during a run, and keeps the answers for a paired comparison."""

from typing import NamedTuple

import numpy as np

from data_prep.facts.fact import Facts
from kgplm_jax.distributed import hosts
from kgplm_jax.huggingface.pretrained import Pretrained
from kgplm_jax.models.heads import CausalLM, KgPLM
from kgplm_jax.pretraining.retention import built_in
from kgplm_jax.pretraining.retention.general_loss import GeneralLoss
from kgplm_jax.pretraining.settings import ProbeConfig
from kgplm_jax.probing.lama import LamaProbe, ProbeAnswer
from kgplm_jax.reporting import stored
from kgplm_jax.reporting.changes import Change
from kgplm_jax.training.loop import Evaluation
from kgplm_jax.workdir.folder import Results


class Measurement(NamedTuple):
    results: Results
    examples: dict[str, list[ProbeAnswer]]  # by set of facts
    losses: np.ndarray | None = None  # at each mask of the ordinary text
    rights: stored.Answers = {}  # noqa: RUF012


class Probes:
    def __init__(
        self,
        config: ProbeConfig,
        facts: Facts | None,
        source: Pretrained,
        control: stored.Control | None,
    ) -> None:
        self.every, self._control = config.every, control
        self.probe = LamaProbe(facts, source) if facts else None
        held_out = built_in.sentences(built_in.HELD_OUT_TEXT) if config.general else ()
        self.general = GeneralLoss(held_out, source) if held_out else None
        self._measured: dict[int, Measurement] = {}  # step 0, and the latest step

    def evaluations(self) -> list[Evaluation]:
        return [Evaluation(self.score, self.every)] if self.probe else []

    def score(self, model: KgPLM | CausalLM, step: int) -> Results:
        if step not in self._measured:
            start = {0: self._measured[0]} if 0 in self._measured else {}
            self._measured = start | {step: self.measure(hosts.gather(model), step)}
        return self._measured[step].results

    def measure(self, model: KgPLM | CausalLM, step: int) -> Measurement:
        if not self.probe:
            return Measurement({}, {})
        answers = self.probe.answers(model)
        now = Measurement(self.probe.results(answers), self.probe.examples(answers))
        if self._control:
            rights = {(x.subject, x.object, x.question): own.right for x, own in answers.items()}
            now = now._replace(rights=rights)
            now.results.update(self._control.results(rights, self._measured.get(0, now).rights))
        if self.general:
            now = now._replace(losses=(losses := self.general.losses(model)))
            now.results[built_in.TEXT_SET] = {self.general.name: float(losses.mean())}
        return now

    def first_and_last(self) -> tuple[Measurement, Measurement]:
        measured = list(self._measured.values()) or [Measurement({}, {})]
        return measured[0], measured[-1]

    def fact_changes(self) -> dict[str, Change]:
        first, last = self.first_and_last()
        return {
            name: Change.of_answers([e.right for e in first.examples[name]], [e.right for e in now])
            for name, now in last.examples.items()
        }

    def fallen_scores(self) -> list[str]:
        """Describes each set of facts whose P@1 is clearly lower than at the start."""
        first, last = self.first_and_last()
        return [
            f"P@1 on {name} fell from {before:.1f} to {after:.1f}"
            for name, change in self.fact_changes().items()
            for before, after in [(first.results[name]["p_at_1"], last.results[name]["p_at_1"])]
            if change.fell and after < before
        ]
