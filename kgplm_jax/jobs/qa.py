"""Fine-tuning on MRQA or SQuAD files: questions and a model in; an export and its scores out."""

import sys

from data_prep.errors import UserError
from kgplm_jax import hosts
from kgplm_jax.config import QA, required
from kgplm_jax.data import qa_sets
from kgplm_jax.data.qa_sets import QuestionSet
from kgplm_jax.data.windows import Frame, Windows
from kgplm_jax.evaluation import answer_sheets, printing
from kgplm_jax.jobs import grid
from kgplm_jax.pretrained import Pretrained
from kgplm_jax.workdir import Results, Workdir


def run(config: QA, workdir: Workdir) -> Results:
    required(config.data.path, "data.path", "TRAINING_FILES")
    if config.select != "last" or config.grid.run:
        required(config.data.eval_path, "data.eval_path", "DEV_FILES")
    source = Pretrained.find(config.model.name)
    frame, settings = Frame.of(source.tokenizer), grid.settings(config)
    for each in settings.values():
        key = "grid.lengths" if config.grid.run else "reading.length"
        source.check_length(each.reading.length, key)
        frame.check(each.reading)
    source.check_weights()
    dev = (
        qa_sets.read_sets(config.data.eval_path, source.tokenizer) if config.data.eval_path else []
    )
    for questions in dev:
        _check_dev(questions, halves=config.select == "half")
    training = read_training(next(iter(settings.values())), source, frame)
    faults = {f"{each.name} (training)": each.faults for each in training}
    faults |= {each.name: each.faults for each in dev}
    fingerprints = qa_sets.fingerprint(training), qa_sets.fingerprint(dev)

    def finetune(config: QA, workdir: Workdir) -> Results:
        with workdir.claim(config, *fingerprints):
            if (finished := workdir.read(workdir.results)) is not None:
                return finished
            if hosts.leads():
                printing.write_skips(workdir, faults)
            if config.grid.run:
                return grid.search(settings, workdir, finetune)
            from kgplm_jax.recipes import qa

            return qa.finetune(config, workdir, source, training, dev)

    hosts.join(config.mesh)
    trained_on = {each.fingerprint for each in training}
    notes = [f"warning: {e.name} is also trained on" for e in dev if e.fingerprint in trained_on]
    for line in notes + printing.describe_skips(faults, "Faults") if hosts.leads() else ():
        print(line, file=sys.stderr)
    results = finetune(config, workdir)
    if hosts.leads():
        printing.print_scores(results)
        if config.grid.run:
            print(f"\n{(workdir.home / grid.TABLE).read_text()}")
        workdir.say_where_the_model_is()
    return results


def read_training(config: QA, source: Pretrained, frame: Frame) -> list[QuestionSet]:
    training = qa_sets.read_sets(config.data.path, source.tokenizer, training=True)
    for questions in training:
        if not Windows(questions, frame, config.reading, training=True):
            raise UserError(
                f"data.path: no answer of {questions.name} is found in its context. Give files "
                "with answers, or use the preset answer, which needs none."
            )
    return training


def _check_dev(questions: QuestionSet, halves: bool) -> None:
    selects = questions.column("selects")[answer_sheets.scored(questions)]
    if not len(selects):
        raise UserError(
            f"data.eval_path: {questions.name} has no answers to score by. Give a file with "
            "answers, and use the preset answer on this one afterwards."
        )
    if halves and len(set(selects)) < 2:
        raise UserError(
            f"data.eval_path: {questions.name} has too few contexts to be halved. Give more, or "
            "add --config.select=whole."
        )
