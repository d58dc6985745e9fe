"""The pre-training job: trains an existing model further on a corpus, and exports it."""

import hashlib
from collections.abc import Sequence
from typing import TypeVar

from data_prep import reading
from data_prep.common import progress
from data_prep.common.errors import UserError
from data_prep.corpus import Corpus
from data_prep.facts.fact import Facts
from data_prep.facts.files import read_facts
from kgplm_jax import inputs
from kgplm_jax.huggingface.pretrained import Pretrained
from kgplm_jax.inputs import TrainingSet
from kgplm_jax.job import CorpusJob
from kgplm_jax.pretraining import objectives
from kgplm_jax.pretraining.retention import built_in, general_text
from kgplm_jax.pretraining.settings import PretrainSettings
from kgplm_jax.reporting import changes, stored
from kgplm_jax.reporting.results import Outcome
from kgplm_jax.workdir.folder import Workdir

_CURE = "Lower train.learning_rate, or use the retention keys to keep more."

Settings = TypeVar("Settings", bound=PretrainSettings)


class PretrainJob(CorpusJob):
    card_title = "Continued pre-training (KgPLM, He et al. 2020)"
    training_module = "kgplm_jax.pretraining.training"

    def __init__(self, config: PretrainSettings) -> None:
        self.config = config
        self.read_data()
        self.held_out, self.facts = held_out(config, self.source), probed_facts(config)
        self.control = control(config, self.facts)
        self.general = general_text.read(config)
        self.fingerprint = with_general(self.fingerprint, self.general)

    def read_data(self) -> None:
        corpus = Corpus(inputs.required(self.config, "data.path", "CORPUS"))
        self.source = model(self.config)
        self.data = of_corpus(self.config, self.source, corpus)
        self.fingerprint = corpus.fingerprint

    def run(self, workdir: Workdir) -> Outcome:
        from kgplm_jax.pretraining.probes import Probes
        from kgplm_jax.pretraining.training import Material, pretrain

        probes = Probes(self.config.probe, self.facts, self.source, self.control)
        material = Material(self.data, self.held_out, self.general)
        results = pretrain(self.config, workdir, material, probes)
        worse = probes.fallen_scores() + changes.risen_losses(workdir.read(workdir.before), results)
        return Outcome(results, shown=changes.warning(worse, _CURE))

    @staticmethod
    def training_set(config: PretrainSettings, tokens: float | None) -> TrainingSet:
        corpus = None if tokens else Corpus(config.data.path)
        return TrainingSet.of_corpus(model(config), corpus, tokens)


def model(config: PretrainSettings) -> Pretrained:
    """Refuses a kind of model that the objective cannot train."""
    return inputs.model(config, objectives.find(config.objective.scheme).kind)


def with_any_model(config: Settings) -> tuple[Settings, Pretrained]:
    """Returns the model, of either kind, and the settings with an objective for that kind."""
    source = inputs.model(config, kind=None)
    config = config.for_decoder() if source.is_decoder else config
    source.require_kind(objectives.find(config.objective.scheme).kind)
    return config, source


def of_corpus(config: PretrainSettings, source: Pretrained, corpus: Corpus) -> TrainingSet:
    data, report = TrainingSet.of_corpus(source, corpus), corpus.report()
    is_shortened = config.objective.scheme == "shortened"
    if (config.objective.masking == "spans" or is_shortened) and report and not report.spans:
        other = "use another preset" if is_shortened else "set objective.masking=k_mask"
        raise UserError(
            "data.path has no spans, so this objective has nothing to mask. Build the corpus with "
            f"--names or --auto-spans, or {other}."
        )
    return data


def held_out(config: PretrainSettings, source: Pretrained) -> Corpus | None:
    corpus = Corpus(config.data.eval_path) if config.data.eval_path else None
    inputs.check_corpus(source, corpus)
    return corpus


def probed_facts(config: PretrainSettings, reserved: Sequence[str] = ()) -> Facts | None:
    """Returns the facts of `probe.path` and `probe.general`. No set may have a `reserved` name."""
    facts = read_facts(config.probe.path) if config.probe.path else None
    taken = {"validation", stored.SET, built_in.TEXT_SET, *reserved}
    for name in taken.intersection(facts.sets if facts else ()):
        raise UserError(f"probe.path: the results use the name {name}. Rename that set.")
    if not config.probe.general:
        return facts
    common = read_facts(built_in.COMMON_FACTS)
    return facts | common if facts else common


def control(config: PretrainSettings, facts: Facts | None) -> stored.Control | None:
    """Returns the halves of `data.path`, if it is a corpus that withholds some probed facts."""
    if not (reading.is_corpus(config.data.path) and (halves := Corpus(config.data.path).halves())):
        return None
    found = stored.Control(halves)
    if facts and found.covers((each.subject, each.object) for each in facts.distinct()):
        return found
    progress.note(
        "warning: the corpus withholds facts that this run does not probe. To learn what it "
        "stores, give the same facts as --config.probe.path."
    )
    return None


def with_general(fingerprint: str, general: Sequence[str]) -> str:
    """Returns the data's fingerprint, which covers the text of the retention keys too."""
    both = "\n".join([fingerprint, *general])
    return hashlib.sha256(both.encode()).hexdigest() if general else fingerprint
