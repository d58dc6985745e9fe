"""The pre-training job: trains an existing model further on a corpus, and exports it."""

from typing import TYPE_CHECKING, Any

from data_prep.common.errors import UserError
from data_prep.corpus import SPLITS, Corpus
from kgplm_jax import inputs
from kgplm_jax.facts.files import read_facts
from kgplm_jax.inputs import TrainingSet
from kgplm_jax.job import CorpusJob
from kgplm_jax.pretraining.settings import PretrainSettings
from kgplm_jax.reporting import changes
from kgplm_jax.reporting.results import Outcome
from kgplm_jax.workdir.folder import Results, Workdir

if TYPE_CHECKING:
    from kgplm_jax.pretraining.probes import Probes
    from kgplm_jax.pretraining.training import Variant
    from kgplm_jax.training.batches import RandomRows

_CURE = "Lower train.learning_rate, or use the preset teach or the retention keys to keep more."


class PretrainJob(CorpusJob):
    card_title = "Continued pre-training (KgPLM, He et al. 2020)"
    training_module = "kgplm_jax.pretraining.training"
    rows: "RandomRows | None" = None  # None: the corpus's own
    splits: tuple[str, ...] = SPLITS  # of `held_out`

    def __init__(self, config: PretrainSettings) -> None:
        self.config = config
        self.read_data()
        self.held_out = Corpus(config.data.eval_path) if config.data.eval_path else None
        inputs.check_corpus(self.source, self.held_out)
        self.facts = read_facts(config.probe.path) if config.probe.path else None
        if self.facts and "validation" in self.facts.sets:
            raise UserError("probe.path: the results use the name validation. Rename that set.")

    def read_data(self) -> None:
        corpus = Corpus(inputs.required(self.config, "data.path", "CORPUS"))
        self.source = inputs.model(self.config)
        self.data, self.fingerprint = TrainingSet.of_corpus(self.source, corpus), corpus.fingerprint

    def run(self, workdir: Workdir) -> Outcome:
        from kgplm_jax.pretraining.training import pretrain

        probes, data = self.probes(workdir), (self.data, self.rows, self.held_out, self.splits)
        results = pretrain(self.config, workdir, *data, probes, self.variant())
        return self.outcome(results, probes, workdir)

    def probes(self, workdir: Workdir) -> "Probes":
        from kgplm_jax.pretraining.probes import Probes

        return Probes(self.config.probe, self.facts, self.source)

    def variant(self) -> "Variant":
        from kgplm_jax.pretraining.training import Variant

        return Variant()

    def outcome(self, results: Results, probes: Any, workdir: Workdir) -> Outcome:
        worse = probes.fallen_scores() + changes.risen_losses(workdir.read(workdir.before), results)
        return Outcome(results, shown=changes.warning(worse, _CURE))

    @staticmethod
    def training_set(config: PretrainSettings, tokens: float | None) -> TrainingSet:
        corpus = None if tokens else Corpus(config.data.path)
        return TrainingSet.of_corpus(inputs.model(config), corpus, tokens)
