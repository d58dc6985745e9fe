"""The pre-training job: trains an existing model further on a corpus, and exports it."""

from data_prep.corpus import Corpus
from kgplm_jax import inputs
from kgplm_jax.inputs import TrainingSet
from kgplm_jax.job import CorpusJob
from kgplm_jax.pretraining import data
from kgplm_jax.pretraining.settings import PretrainSettings
from kgplm_jax.reporting import changes
from kgplm_jax.reporting.results import Outcome
from kgplm_jax.workdir.folder import Workdir

_CURE = "Lower train.learning_rate, or use --config=teach or the retention keys to keep more."


class PretrainJob(CorpusJob):
    card_title = "Continued pre-training (KgPLM, He et al. 2020)"
    training_module = "kgplm_jax.pretraining.training"

    def __init__(self, config: PretrainSettings) -> None:
        corpus = Corpus(inputs.required(config, "data.path", "CORPUS"))
        self.config, self.source = config, inputs.model(config)
        self.inputs = data.PretrainInputs.read(
            config, *data.from_corpus(config, self.source, corpus)
        )
        self.fingerprint = self.inputs.fingerprint

    def run(self, workdir: Workdir) -> Outcome:
        from kgplm_jax.pretraining.probes import Probes
        from kgplm_jax.pretraining.training import pretrain

        probes = Probes(self.config.probe, self.inputs.facts, self.source)
        results = pretrain(self.config, workdir, self.inputs, probes)
        worse = probes.fallen_scores() + changes.risen_losses(workdir.read(workdir.before), results)
        return Outcome(results, shown=changes.warning(worse, _CURE))

    @staticmethod
    def training_set(config: PretrainSettings, tokens: float | None) -> TrainingSet:
        source = inputs.model(config)
        if not tokens:
            return data.from_corpus(config, source, Corpus(config.data.path))[0]
        length = data.row_length(source) if config.passages.split else source.sizes.max_length
        return TrainingSet.assumed(source, tokens, length)
