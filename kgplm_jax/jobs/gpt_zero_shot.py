"""GPT on a task that it was never trained for."""

from data_prep.errors import UserError
from kgplm_jax.config import GPTZeroShot, required
from kgplm_jax.data import task_files
from kgplm_jax.data.task_table import spec_of
from kgplm_jax.evaluation import label_sheets
from kgplm_jax.evaluation.label_sheets import Sheet
from kgplm_jax.pretrained import DECODERS, Pretrained
from kgplm_jax.workdir import Results, Workdir


def run(config: GPTZeroShot, workdir: Workdir) -> Results:
    path, spec = required(config.data.path, "data.path", "FILE"), spec_of(config.data)
    if spec.name not in ("sst2", "cola") and spec.kind != "multiple_choice":
        raise UserError(
            f"data.task is {spec.name}, which has no zero-shot form. Use sst2 for sentiment, "
            "cola for acceptability, or race, story_cloze or multiple_choice."
        )
    sets = task_files.read_sets(path, spec, needs_labels=bool(config.data.label))
    source = Pretrained.find(config.model.name, DECODERS)
    length = source.check_length(config.data.length, "data.length")
    with workdir.claim(config, task_files.fingerprint(*sets)):
        from kgplm_jax import huggingface
        from kgplm_jax.evaluation import passes
        from kgplm_jax.evaluation.zero_shot import ZeroShot
        from kgplm_jax.models.heads import GPT

        model, mesh = passes.on_all_devices(huggingface.load(source, kind=GPT))
        solver = ZeroShot(model, source, length, mesh)
        sheets = [Sheet(each, solver.outputs(each.items, spec)) for each in sets]
        return label_sheets.report(sheets, spec, workdir)
