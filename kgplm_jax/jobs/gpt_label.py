"""A fine-tuned GPT labels files, which are scored if they have labels."""

import functools

from kgplm_jax.config import GPTLabel, required
from kgplm_jax.data import task_files, transformations
from kgplm_jax.data.task_table import spec_of
from kgplm_jax.data.transformations import Inputs
from kgplm_jax.evaluation import label_sheets
from kgplm_jax.evaluation.label_sheets import Sheet
from kgplm_jax.pretrained import DECODERS, Pretrained
from kgplm_jax.workdir import Results, Workdir


def run(config: GPTLabel, workdir: Workdir) -> Results:
    path = required(config.data.path, "data.path", "FILE")
    source = Pretrained.find(required(config.model.name, "model.name", "RUN/export"), DECODERS)
    spec = spec_of(config.data, transformations.trained_task(source))
    length = source.check_length(spec.length, "data.length")
    sets = task_files.read_sets(path, spec, needs_labels=bool(config.data.label))
    inputs = [Inputs(each.items, spec, source, length) for each in sets]
    with workdir.claim(config, task_files.fingerprint(*sets)):
        from kgplm_jax import huggingface
        from kgplm_jax.evaluation import labels, passes
        from kgplm_jax.models.heads import GPT

        kind = functools.partial(GPT, outputs=spec.outputs)
        model, mesh = passes.on_all_devices(huggingface.load(source, kind=kind))
        outputs = (labels.outputs(model, each, spec, mesh, "Labelling") for each in inputs)
        return label_sheets.report(list(map(Sheet, sets, outputs)), spec, workdir)
