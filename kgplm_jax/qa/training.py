"""Fine-tuning for extractive answers. The export always holds the best weights so far."""

import statistics

import msgspec
import numpy as np

from kgplm_jax.huggingface import weights
from kgplm_jax.huggingface.pretrained import Pretrained
from kgplm_jax.inputs import TrainingSet
from kgplm_jax.models.heads import QAModel
from kgplm_jax.qa import decoding, predictions
from kgplm_jax.qa.datasets import QuestionSet
from kgplm_jax.qa.loss import QATask
from kgplm_jax.qa.predictions import AnsweredSet
from kgplm_jax.qa.settings import QASettings
from kgplm_jax.qa.windows import PairTemplate, Window, Windows
from kgplm_jax.training import batches
from kgplm_jax.training.device import BatchShape
from kgplm_jax.training.loop import Evaluation
from kgplm_jax.training.setup import Devices, Setup, Workload, export_as_best
from kgplm_jax.workdir.folder import Results, Workdir


def workload(config: QASettings, data: TrainingSet, devices: Devices) -> Workload:
    length = config.reading.length
    packer = devices.packer(config, data, length)
    shape = BatchShape(packer.usual_rows, length, 1, predicted=0, spare_rows=packer.spare_rows)
    setup, ids = (
        Setup.of(config, data, shape, devices),
        np.zeros(length, np.int32),
    )
    row = Window(ids, ids, ids, np.zeros((length, 2), bool))
    task = QATask()
    return Workload(setup, task, QAModel, row, pack=packer, predict=decoding.bounds)


def finetune(
    config: QASettings,
    workdir: Workdir,
    source: Pretrained,
    training: list[QuestionSet],
    dev: list[QuestionSet],
    seen: dict[str, np.ndarray],
) -> Results:
    template, reading = PairTemplate.of(source.tokenizer), config.reading
    by_set = [Windows(each, template, reading, training=True) for each in training]
    lengths = np.concatenate([each.lengths for each in by_set])
    work = workload(config, TrainingSet(source, len(lengths), lengths), Devices.current(config))
    setup, steps = work.setup, work.setup.steps
    work.announce()

    def score(model: QAModel, step: int) -> Results:
        read = decoding.reading_with(model, reading.length, setup.mesh)
        answered = [AnsweredSet(each, decoding.find(read, each, template, reading)) for each in dev]
        results = predictions.results(answered, config.select == "half", seen)
        suffix = "/selection" if config.select == "half" else ""
        selection = [results[each.name + suffix] for each in dev] or [{"f1": 0, "questions": 1}]
        f1 = statistics.fmean(*zip(*((e["f1"], e["questions"]) for e in selection), strict=True))
        best = workdir.read(workdir.best)
        if step == steps if config.select == "last" else best is None or f1 > best["f1"]:
            tuned = source.with_task_settings("qa", msgspec.to_builtins(reading))
            about = {"step": step, "f1": f1, "results": results}
            export_as_best(model, tuned, workdir, about, predictions.files(answered))
        return results

    work.train(
        lambda: weights.load(source, setup.compute, setup.sizes, config.seed, QAModel),
        batches.concatenate(by_set),
        [Evaluation(score, config.train.eval_every)],
        workdir,
    )
    return workdir.read(workdir.best)["results"]
