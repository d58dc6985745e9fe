"""The `rank` and `pararel` jobs. Both resume where an interrupted run stopped."""

import dataclasses

from data_prep.facts.files import read_facts
from kgplm_jax import inputs
from kgplm_jax.job import Job
from kgplm_jax.probing.against_corpus import AgainstCorpus
from kgplm_jax.ranking import files
from kgplm_jax.ranking.pararel import ParaRelProbe
from kgplm_jax.ranking.rank import RankProbe
from kgplm_jax.ranking.settings import ParaRelSettings, RankSettings
from kgplm_jax.reporting.results import Outcome
from kgplm_jax.workdir.folder import Workdir


class RankJob(Job):
    outputs = (*Job.outputs, "relations.json", "answers.json", "scored")
    last_line = "\nThe scores by relation and every prediction are in {folder}"

    def __init__(self, config: RankSettings) -> None:
        data, example = config.data, "FACTS; python -m kgplm_jax.fetch bear downloads BEAR"
        path = inputs.required(config, "data.path", example)
        lists = files.read_answers(data.answers) if data.answers else None
        questions = files.read_questions(path, lists, data.lite).sampled(data.sample, config.seed)
        pairs = ((x.subject, x.object) for own in questions.sets.values() for x in own)
        self.against = AgainstCorpus(data.corpus, config.baseline, pairs)
        self.config, self.source = config, inputs.model(config, kind=None)
        self.probe = RankProbe(questions, self.source, config.score)
        self.fingerprint, self.notes = self.probe.questions.fingerprint(), self.probe.notes

    def run(self, workdir: Workdir) -> Outcome:
        from kgplm_jax.inference.log_probabilities import language_model

        report = self.probe.run(language_model(self.source), workdir)
        outcome = self.against.added(report.outcome(), report.predictions)
        sets = self.probe.questions.sets
        answers = {name: {each.relation: each.answers for each in sets[name]} for name in sets}
        return dataclasses.replace(outcome, files={**outcome.files, "answers.json": answers})


class ParaRelJob(Job):
    last_line, outputs = RankJob.last_line, RankJob.outputs

    def __init__(self, config: ParaRelSettings) -> None:
        example = "FOLDER; python -m kgplm_jax.fetch lama pararel downloads both"
        facts = read_facts(inputs.required(config, "data.path", example))
        templates = files.read_templates(inputs.required(config, "data.templates", example))
        self.config, self.source = config, inputs.model(config, kind=None)
        self.probe = ParaRelProbe(facts, templates, self.source, config.data.sample, config.seed)
        self.fingerprint = self.probe.questions.fingerprint()

    def run(self, workdir: Workdir) -> Outcome:
        from kgplm_jax.inference.log_probabilities import language_model

        return self.probe.run(language_model(self.source), workdir).outcome()
