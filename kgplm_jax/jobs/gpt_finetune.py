"""GPT's fine-tuning: a task's files and a model in; an export, predictions and scores out."""

import sys

from kgplm_jax import hosts
from kgplm_jax.config import GPTFinetune, required
from kgplm_jax.data import task_files, transformations
from kgplm_jax.data.task_table import spec_of
from kgplm_jax.data.transformations import Inputs
from kgplm_jax.display import printable
from kgplm_jax.evaluation import printing
from kgplm_jax.pretrained import DECODERS, Pretrained
from kgplm_jax.workdir import Results, Workdir


def run(config: GPTFinetune, workdir: Workdir) -> Results:
    data = config.data
    path = required(data.path, "data.path", "TRAINING_FILE")
    spec, training = task_files.read_training(path, spec_of(data))
    sets = task_files.read_sets(data.eval_path, spec) if data.eval_path else []
    source = Pretrained.find(config.model.name, DECODERS)
    length = source.check_length(data.length, "data.length")
    source.check_weights()
    tuned = transformations.for_task(source, spec)
    inputs = Inputs(training.items, spec, tuned, length)
    dev = [(each, Inputs(each.items, spec, tuned, length)) for each in sets]
    skipped = {"training": training.skipped} | {each.name: each.skipped for each in sets}

    hosts.join(config.mesh)
    with workdir.claim(config, task_files.fingerprint(training), task_files.fingerprint(*sets)):
        results = workdir.read(workdir.results)
        if results is None:
            if hosts.leads():
                printing.write_skips(workdir, skipped)
                classes = f", in the classes {', '.join(spec.classes)}" if spec.classes else ""
                print(printable(f"{len(inputs):,} examples{classes}"), file=sys.stderr)
                for name in (each.name for each in sets if each.items[0].label is None):
                    lack = f"{name} has no labels under `{spec.label}`, so it is not scored"
                    print(printable(f"warning: {lack}"), file=sys.stderr)
            from kgplm_jax.recipes import gpt

            results = gpt.finetune(config, workdir, source, tuned, spec, inputs, dev)
    if hosts.leads():
        printing.print_scores(results, skipped)
        workdir.say_where_the_model_is()
    return results
