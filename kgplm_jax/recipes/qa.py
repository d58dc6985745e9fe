"""Fine-tuning for extractive answers. The export holds the best weights so far."""

import statistics
from typing import Any

import numpy as np

from kgplm_jax import device, hosts, huggingface
from kgplm_jax.config import QA
from kgplm_jax.data import batches
from kgplm_jax.data.packing import Packer
from kgplm_jax.data.qa_sets import QuestionSet
from kgplm_jax.data.windows import Frame, Windows, with_reading
from kgplm_jax.evaluation import answer_sheets, answers
from kgplm_jax.evaluation.answer_sheets import Sheet
from kgplm_jax.models.heads import Reader
from kgplm_jax.pretrained import Pretrained
from kgplm_jax.recipes import publishing
from kgplm_jax.recipes.layout import Devices, Layout
from kgplm_jax.tasks.extractive_qa import QATask
from kgplm_jax.train import Evaluation, train
from kgplm_jax.workdir import Results, Workdir, write_json


def layout_and_packer(
    config: QA, source: Pretrained, lengths: np.ndarray, devices: Devices
) -> tuple[Layout, Packer]:
    """For windows of these lengths."""
    packer = Packer.fitted(lengths, config.train.batch_size, config.reading.length)
    load = device.Load(
        packer.usual_rows, packer.length, 1, predicted=0, spare_rows=packer.spare_rows
    )
    return Layout.of(config, source, load, devices), packer


def finetune(
    config: QA,
    workdir: Workdir,
    source: Pretrained,
    training: list[QuestionSet],
    dev: list[QuestionSet],
) -> Results:
    frame, reading = Frame.of(source.tokenizer), config.reading
    by_set = [Windows(each, frame, reading, training=True) for each in training]
    windows, lengths = batches.join(by_set), np.concatenate([each.lengths for each in by_set])
    layout, packer = layout_and_packer(config, source, lengths, Devices.at_hand(config))
    with hosts.together():
        model = huggingface.load(source, layout.compute, layout.sizes, config.seed, Reader)
    stepper = layout.stepper(QATask(), len(windows))
    steps = config.train.total_steps(len(windows))

    def score(model: Reader, step: int) -> Results:
        read = answers.reading_with(model, reading.length, layout.mesh)
        sheets = [Sheet(each, answers.find(read, each, frame, reading)) for each in dev]
        results = answer_sheets.results(sheets, halves=config.select == "half")
        ending = "/selection" if config.select == "half" else ""
        choosing = [results[each.name + ending] for each in dev] or [{"f1": 0, "questions": 1}]
        f1 = statistics.fmean(*zip(*((e["f1"], e["questions"]) for e in choosing), strict=True))
        best = workdir.read(workdir.best)
        if step == steps if config.select == "last" else best is None or f1 > best["f1"]:
            keep(model, sheets, {"step": step, "f1": f1, "results": results})
        return results

    def keep(model: Reader, sheets: list[Sheet], best: dict[str, Any]) -> None:
        publishing.export(model, with_reading(source, reading), workdir)
        with hosts.together():
            if hosts.leads():
                answer_sheets.save(sheets, workdir)
                workdir.sync()
                write_json(workdir.best, best)  # last: a run stopped before it does this again
                workdir.sync()

    state = layout.start(stepper, model)
    del model  # the host's copy
    evaluation = Evaluation(score, config.train.eval_every)
    train(stepper, state, windows, [evaluation], config.train, workdir, packer)
    return publishing.finish(workdir, workdir.read(workdir.best)["results"])
