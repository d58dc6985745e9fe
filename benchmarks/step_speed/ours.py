"""Our step, fed as the training loop feeds it."""

import math
import time

import jax
import numpy as np

from benchmarks.step_speed.workload import SPECIAL_IDS, STEPS, Workload
from data_prep.corpus import Corpus
from kgplm_jax import config
from kgplm_jax.distributed import sharding
from kgplm_jax.models.heads import shapes_of
from kgplm_jax.models.kernels import checking
from kgplm_jax.pretraining.corruption import Lookups, Vocabulary
from kgplm_jax.pretraining.kgplm import KgPLMTask
from kgplm_jax.pretraining.next_token import NextTokenTask
from kgplm_jax.training import batches, device, optimizer
from kgplm_jax.training.step import Step
from kgplm_jax.training.trainer import Trainer


def _drawn(like: jax.ShapeDtypeStruct) -> np.ndarray:
    """Random weights, without a program for each shape."""
    if like.ndim == 1:
        return np.ones(like.shape, np.float32)
    return 0.02 * np.random.default_rng(0).standard_normal(like.shape, np.float32)


class Contestant:
    def __init__(self, work: Workload) -> None:
        corpus = Corpus(work.corpus)
        compute = device.compute(
            config.ModelConfig(dtype=work.dtype), work.sizes, device.DeviceInfo.current()
        )
        if compute.attention == "fused":
            checking.require_working(compute, work.sizes)
        task, lookups = NextTokenTask(work.objective), ()
        if not work.sizes.causal:
            vocabulary = Vocabulary.of(work.sizes.vocabulary, SPECIAL_IDS, SPECIAL_IDS[-1])
            task, lookups = KgPLMTask(work.objective), Lookups(vocabulary, corpus.table())
        train, mesh = config.TrainConfig(), sharding.make_mesh(1, jax.local_devices()[:1])
        self.trainer = Trainer(
            Step(task, optimizer.adamw(train), mesh),
            lookups,
            optimizer.Schedule.of(train, STEPS),
            is_long=True,
        )
        shapes = shapes_of(task.model_class, work.sizes, compute)
        self.trainer.compile_ahead(shapes, batches.empty_corpus_row(corpus.length), work.batch_size)
        self.state = self.trainer.start(jax.tree.map(_drawn, shapes), seed=0)
        self.batches = batches.shuffled(corpus.rows("train"), work.batch_size, 0, range(STEPS))
        self.input_seconds = 0.0

    def run(self, steps: int) -> int:
        """Trains, and returns the real tokens seen."""
        reports = []
        for _ in range(steps):
            start = time.perf_counter()
            self.batch = self.trainer.place(next(self.batches))
            # The device waited only if it had run out of work by the time the batch was there.
            if not reports or reports[-1].gradient_norm.is_ready():
                self.input_seconds += time.perf_counter() - start
            self.state, report = self.trainer.train(self.state, self.batch)
            jax.device_get(reports[-1:])
            reports.append(report)
        assert math.isfinite(reports[-1].gradient_norm)
        return sum(int(report.tokens) for report in reports)

    def peak_bytes(self) -> int:
        return device.peak_bytes()

    def corruption_seconds(self, repeats: int = 20) -> float:
        prepare = jax.jit(self.trainer.task.prepare)
        keys = jax.random.split(jax.random.key(0), (repeats + 1, len(self.batch.tokens)))
        first, *rest = keys
        jax.block_until_ready(prepare(self.batch, first, self.trainer.lookups))
        start = time.perf_counter()
        jax.block_until_ready([prepare(self.batch, each, self.trainer.lookups) for each in rest])
        return (time.perf_counter() - start) / repeats
