"""The base classes of all jobs, with the steps that they share."""

import abc
import contextlib
import copy
import functools
import importlib
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from data_prep.common import progress
from data_prep.common.errors import UserError, require_utf8
from data_prep.common.plain_text import printable
from kgplm_jax import inputs
from kgplm_jax.distributed import hosts
from kgplm_jax.huggingface.pretrained import Pretrained
from kgplm_jax.inputs import TrainingSet
from kgplm_jax.reporting import model_card, results, seeds
from kgplm_jax.reporting.results import Outcome
from kgplm_jax.workdir import inner
from kgplm_jax.workdir.folder import Results, Workdir

if TYPE_CHECKING:
    from kgplm_jax.training.setup import Devices, Workload


class Job(abc.ABC):
    """The constructor takes the job's settings, and checks the inputs without importing JAX.

    So a mistake is reported within seconds, before the run's folder is changed.
    """

    config: Any
    fingerprint: str  # a hash of the data; a folder is refused if it holds a run on other data
    eval_fingerprint = ""  # a hash of the dev data, if the results depend on it
    notes: Sequence[str] = ()  # printed before the work starts
    last_line = "The predictions are in {folder}"
    outputs: tuple[str, ...] = "results.json", "skipped.json", "predictions*.json*"  # as globs

    @classmethod
    def of(cls, config: Any, workdir: Workdir) -> "Job":
        """Returns the job. One whose input depends on what its folder holds reads that here."""
        return cls(config)  # type: ignore[call-arg]

    @functools.cached_property
    def source(self) -> Pretrained:
        """The model in `model.name`. A constructor that has loaded it sets this."""
        return inputs.model(self.config, kind=None)

    @abc.abstractmethod
    def run(self, workdir: Workdir) -> Outcome:
        """Trains or evaluates, and returns what to save and print. Only this imports JAX."""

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
        with self.claim(workdir):
            if (outcome := self.earlier_outcome(workdir)) is None:
                outcome = self.run(workdir)
                results.save(outcome, workdir, self.summary_files(outcome, workdir))
        return outcome

    def claim(self, workdir: Workdir) -> contextlib.AbstractContextManager[None]:
        with hosts.together():
            model = self.source.fingerprint if self.config.model.name else ""
        return workdir.claim(
            self.config, self.fingerprint, self.eval_fingerprint, model, self.outputs
        )

    def earlier_outcome(self, workdir: Workdir) -> Outcome | None:
        """Returns the outcome of a finished run in this folder, or None if the job must run."""
        return None

    def summary_files(self, outcome: Outcome, workdir: Workdir) -> dict[str, Any]:
        return {}

    def describe_output(self, workdir: Workdir) -> str:
        return self.last_line.format(folder=printable(str(workdir.home)))


class TrainingJob(Job):
    """A job that exports a model with a model card. `kgplm_jax.plan` can compile its step."""

    training_module: str  # defines `workload(config, data, devices)`, and imports JAX
    card_title: str
    outputs: tuple[str, ...] = (
        *Job.outputs,
        "metrics.jsonl",
        "before.json",
        "curves.png",
        "tensorboard",
        "checkpoints",
        "export",
        "runs.json",
        seeds.TABLE,
    )
    scores_again = False  # if the command of a finished run is repeated; that needs its checkpoints
    card_section = ""  # Markdown for the model card, before the scores

    @staticmethod
    @abc.abstractmethod
    def training_set(config: Any, tokens: float | None) -> TrainingSet:
        """Describes the data for planning: `data.path`, or `tokens` in full-length examples."""

    @staticmethod
    def resolved(config: Any, data: TrainingSet) -> Any:
        """Returns the settings, with numbers for those that follow from the size of the data."""
        return config

    @classmethod
    def workload(cls, config: Any, data: TrainingSet, devices: "Devices") -> "Workload":
        """Returns the training step, which `run` executes and `kgplm_jax.plan` only compiles."""
        return importlib.import_module(cls.training_module).workload(config, data, devices)

    def start(self, workdir: Workdir) -> Results:
        require_utf8(workdir.checkpoints.parent, "--workdir")
        hosts.join(self.config.mesh)
        return super().start(workdir)

    def run_and_save(self, workdir: Workdir) -> Outcome:
        if self.config.seeds == 1:
            return super().run_and_save(workdir)
        with self.claim(workdir):
            if (found := workdir.read(workdir.results)) is None or self.scores_again:
                found = self._train_seeds(workdir, is_finished=found is not None)
        return Outcome(found, shown=[(workdir.home / seeds.TABLE).read_text()])

    def _train_seeds(self, workdir: Workdir, is_finished: bool) -> Results:
        """The folder gets the files of the best run on dev, or else of the first."""

        def run(seed: int, subdir: Workdir) -> None:
            outcome = Job.run_and_save(self.with_seed(seed), subdir)
            if hosts.is_main_process():
                results.show(outcome)  # with its verdict and its warnings

        numbers = ((self.config.seed + n) % 2**32 for n in range(self.config.seeds))
        runs = {f"seed-{seed}": seed for seed in numbers}
        found = inner.complete(runs, workdir, run, self.scores_again)
        exported = max(found, key=lambda name: self.dev_score(found[name]))
        files = {} if is_finished else inner.files_of(exported, workdir)  # the user may edit them
        files[seeds.TABLE] = seeds.table(found, exported)
        results.save(outcome := Outcome(seeds.results(found, exported), files), workdir, {})
        return outcome.results

    def with_seed(self, seed: int) -> "TrainingJob":
        job = copy.copy(self)
        job.config = replace(self.config, seed=seed, seeds=1)
        return job

    def dev_score(self, best: Mapping[str, Any]) -> float:
        """Returns the score that chooses among seeds, from a run's best.json. 0: none does."""
        return 0

    def summary_files(self, outcome: Outcome, workdir: Workdir) -> dict[str, Any]:
        from kgplm_jax.reporting import charts

        card = workdir, outcome.results, self.card_title, self.card_section
        return {
            "export/README.md": functools.partial(model_card.write, *card),
            "curves.png": functools.partial(charts.save_curves, workdir),
        }

    def describe_output(self, workdir: Workdir) -> str:
        where = "is in" if workdir.has_export() else "is gone from"
        return printable(f"The model {where} {workdir.home / workdir.export.name}")


class CorpusJob(TrainingJob):
    """A pre-training job. Rerunning a finished run exports and scores its last checkpoint again."""

    data: TrainingSet
    scores_again = True

    @functools.cached_property
    def source(self) -> Pretrained:
        return self.data.source

    def earlier_outcome(self, workdir: Workdir) -> None:
        if workdir.has_export() and not workdir.has_checkpoints():
            raise UserError(
                f"{workdir.home} holds a finished run without its checkpoints. Give another "
                "--workdir. To train that model further, set model.name to a local copy of export/."
            )
