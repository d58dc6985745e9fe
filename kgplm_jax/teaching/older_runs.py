"""Shows or exports a run that `migrations` finds to have an older recipe. It is never trained."""

from msgspec.structs import replace

from data_prep.common import progress
from data_prep.common.errors import UserError
from kgplm_jax import inputs
from kgplm_jax.job import Job
from kgplm_jax.lessons import lesson
from kgplm_jax.lessons.settings import WriterConfig
from kgplm_jax.reporting.results import Outcome
from kgplm_jax.teaching.settings import TeachSettings
from kgplm_jax.workdir import migrations
from kgplm_jax.workdir.folder import Workdir


class OlderRun(Job):
    last_line = "The run is in {folder}"

    def __init__(self, config: TeachSettings) -> None:
        self.config = config

    def is_in(self, workdir: Workdir) -> bool:
        """Says whether the folder holds what an earlier version made of this same command."""
        if not migrations.has_older_settings(workdir, self.config, self.source.fingerprint):
            return False
        if not _is_finished(workdir):
            return workdir.has_checkpoints()
        with inputs.naming_data_keys():
            without_writer = replace(self.config, writer=WriterConfig())
            documents = lesson.make(without_writer).documents
        return migrations.has_text(workdir, documents, self.config.data.path)

    def run_and_save(self, workdir: Workdir) -> Outcome:
        if not _is_finished(workdir):
            return self.run(workdir)
        progress.note(f"An earlier version finished the run in {workdir.home}. It stays as it is.")
        return Outcome(workdir.read(workdir.results))

    def run(self, workdir: Workdir) -> Outcome:
        from kgplm_jax.huggingface import weights
        from kgplm_jax.pretraining.retention.recipe import mixer
        from kgplm_jax.training import checkpoint, setup

        start, export = weights.load(self.source), workdir.home / workdir.export.name
        mix = workdir.stored_settings().get("retention.mix", 1.0)
        mixed = mixer(start, replace(self.config.retention, mix=mix))
        with workdir.locked():
            step, model = checkpoint.last_weights(workdir.checkpoints, start)
            has_discriminator = self.config.objective.discriminator_weight > 0
            setup.export(mixed(model), self.source, workdir, has_discriminator)
            workdir.save({migrations.GIVEN_UP: {"step": step}})
        raise UserError(
            f"An earlier version started the run in {workdir.home}, and this one makes other "
            f"statements, so it cannot resume. Its last checkpoint, step {step}, is now {export}. "
            f"To go on, give another --workdir, and add --config.model.name={export}."
        )


def _is_finished(workdir: Workdir) -> bool:
    return workdir.read(workdir.results) is not None and workdir.has_export()
