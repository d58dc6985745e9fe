"""The pre-training job: trains an existing model further on a corpus, and exports it."""

from data_prep.corpus import Corpus
from kgplm_jax import inputs
from kgplm_jax.inputs import TrainingSet
from kgplm_jax.job import CorpusJob
from kgplm_jax.pretraining.settings import PretrainSettings
from kgplm_jax.probing.facts import read_facts
from kgplm_jax.reporting.results import Outcome
from kgplm_jax.workdir.folder import Workdir


class PretrainJob(CorpusJob):
    card_title = "Continued pre-training (KgPLM, He et al. 2020)"
    training_module = "kgplm_jax.pretraining.training"

    def __init__(self, config: PretrainSettings) -> None:
        corpus, self.held_out = inputs.corpora(config)
        self.config, self.fingerprint = config, corpus.fingerprint
        self.facts = read_facts(config.probe.path) if config.probe.path else None
        self.data = TrainingSet.of_corpus(inputs.model(config), corpus)
        inputs.check_corpus(self.data.source, self.held_out)

    def run(self, workdir: Workdir) -> Outcome:
        from kgplm_jax.pretraining.training import pretrain

        results = pretrain(self.config, workdir, self.data, self.held_out, self.facts)
        return Outcome(results, shown=[])

    @staticmethod
    def training_set(config: PretrainSettings, tokens: float | None) -> TrainingSet:
        corpus = None if tokens else Corpus(config.data.path)
        return TrainingSet.of_corpus(inputs.model(config), corpus, tokens)
