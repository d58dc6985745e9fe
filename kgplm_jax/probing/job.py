"""The LAMA job: probes a model with facts, and writes scores, a chart and the predictions."""

from pathlib import Path
from typing import Any

from data_prep.facts.files import read_facts
from kgplm_jax import inputs
from kgplm_jax.job import Job
from kgplm_jax.probing.against_corpus import AgainstCorpus
from kgplm_jax.probing.candidates import CandidateTokens
from kgplm_jax.probing.report import read_relations
from kgplm_jax.probing.settings import LamaSettings
from kgplm_jax.reporting.results import Outcome
from kgplm_jax.workdir.folder import Workdir


class LamaJob(Job):
    outputs = (*Job.outputs, "relations.csv", "relations.png")
    last_line = "\nThe chart, the table by relation and every prediction are in {folder}"

    def __init__(self, config: LamaSettings) -> None:
        example = "FACTS; python -m kgplm_jax.fetch lama downloads LAMA"
        self.facts = read_facts(inputs.required(config, "data.path", example))
        self.baseline = read_relations(Path(config.baseline)) if config.baseline else None
        pairs = ((each.subject, each.object) for each in self.facts.distinct())
        self.against = AgainstCorpus(config.data.corpus, config.baseline, pairs)
        self.config, self.source = config, inputs.model(config)
        self.candidates = CandidateTokens.of(self.source, config.ranking)
        self.fingerprint = self.facts.fingerprint()

    def run(self, workdir: Workdir) -> Outcome:
        from kgplm_jax.huggingface import weights
        from kgplm_jax.probing import lama, relation_chart, uhn

        model = weights.load(self.source)
        if self.config.data.uhn:
            uhn.complete(self.facts)
        probe = lama.LamaProbe(self.facts, self.source, self.candidates)
        report = probe.report(probe.answers(model, "Probing"))
        runs = {report.model: report.relations}
        if self.baseline:
            runs[f"{self.baseline[0].model} ({self.config.baseline})"] = self.baseline
        files = report.files() | {"relations.png": relation_chart.draw(runs).savefig}
        shown: list[Any] = [report.by_relation(), "", report]
        outcome = Outcome(report.results, files, report.skipped, shown)
        return self.against.added(outcome, report.predictions)
