"""What every job provides, and the steps that all jobs share."""

import abc
import functools
import importlib
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from data_prep.common import progress
from data_prep.common.errors import UserError
from kgplm_jax.distributed import hosts
from kgplm_jax.inputs import TrainingSet
from kgplm_jax.reporting import model_card, results
from kgplm_jax.reporting.results import Outcome
from kgplm_jax.workdir.folder import Results, Workdir

if TYPE_CHECKING:
    from kgplm_jax.training.setup import Devices, Workload


class Job(abc.ABC):
    """The constructor takes the job's settings, and checks the inputs without importing JAX.

    A mistake is then reported within seconds, before the run's folder is touched.
    """

    config: Any
    fingerprint: str  # a hash of the data; a folder is refused if it holds a run on other data
    eval_fingerprint = ""  # a hash of the dev data, if the results depend on it
    notes: Sequence[str] = ()  # printed before the work starts
    last_line = "The predictions are in {folder}"

    @abc.abstractmethod
    def run(self, workdir: Workdir) -> Outcome:
        """Trains or scores. It imports JAX, and returns what is to be saved and printed."""

    def start(self, workdir: Workdir) -> Results:
        """Runs the job, and saves and prints its results."""
        for line in self.notes:
            progress.note(line)
        outcome = self.run_and_save(workdir)
        if hosts.is_main_process():
            results.show(outcome)
            print(self.describe_output(workdir))
        return outcome.results

    def run_and_save(self, workdir: Workdir) -> Outcome:
        with workdir.claim(self.config, self.fingerprint, self.eval_fingerprint):
            if (outcome := self.earlier_outcome(workdir)) is None:
                outcome = self.run(workdir)
                results.save(outcome, workdir, self.summary_files(outcome, workdir))
        return outcome

    def earlier_outcome(self, workdir: Workdir) -> Outcome | None:
        """The outcome of a finished run in this folder, if the work need not be repeated."""
        return None

    def summary_files(self, outcome: Outcome, workdir: Workdir) -> dict[str, Any]:
        return {}

    def describe_output(self, workdir: Workdir) -> str:
        return self.last_line.format(folder=workdir.home)


class TrainingJob(Job):
    """A job that leaves an export with a model card, and that `kgplm_jax.plan` can compile."""

    training_module: str  # defines `workload(config, data, devices)`, and imports JAX
    card_title: str
    card_section = ""  # Markdown for the model card, before the scores

    @staticmethod
    @abc.abstractmethod
    def training_set(config: Any, tokens: float | None) -> TrainingSet:
        """For planning: the size of `data.path`, or of `tokens` in examples of full length."""

    @classmethod
    def workload(cls, config: Any, data: TrainingSet, devices: "Devices") -> "Workload":
        """The job's training step, which `run` executes and `kgplm_jax.plan` only compiles."""
        return importlib.import_module(cls.training_module).workload(config, data, devices)

    def start(self, workdir: Workdir) -> Results:
        hosts.join(self.config.mesh)
        return super().start(workdir)

    def summary_files(self, outcome: Outcome, workdir: Workdir) -> dict[str, Any]:
        from kgplm_jax.reporting import charts

        card = workdir, outcome.results, self.card_title, self.card_section
        return {
            "export/README.md": functools.partial(model_card.write, *card),
            "curves.png": functools.partial(charts.save_curves, workdir),
        }

    def describe_output(self, workdir: Workdir) -> str:
        where = "is in" if workdir.has_export() else "is gone from"
        return f"The model {where} {workdir.home / workdir.export.name}"


class CorpusJob(TrainingJob):
    """Pre-training. A finished run is exported and scored again from its last checkpoint."""

    def earlier_outcome(self, workdir: Workdir) -> None:
        if workdir.has_export() and not workdir.has_checkpoints():
            raise UserError(
                f"{workdir.home} holds a finished run without its checkpoints. Give another "
                "--workdir. To train that model further, set model.name to a local copy of export/."
            )
