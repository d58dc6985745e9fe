"""The training loop, which is the same for all tasks.

A step's batch and random keys depend only on the seed and the step number. So a run can be resumed
from its weights, its optimizer state and its step.
"""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax

from data_prep.common import progress
from data_prep.common.errors import UserError
from kgplm_jax.config import CorpusTrainConfig, TrainConfig, flatten
from kgplm_jax.distributed import preemption
from kgplm_jax.training import batches, metrics
from kgplm_jax.training.checkpoint import Checkpoints
from kgplm_jax.training.logging import TrainingLog, headlines, traced
from kgplm_jax.training.step import StepOutput, TrainState
from kgplm_jax.training.trainer import Trainer
from kgplm_jax.workdir.folder import Results, Workdir


class Evaluation(NamedTuple):
    """An evaluation that runs once in `every` steps, and after the last step."""

    score: Callable[[Any, int], Results]  # takes the model and the step number
    every: int


def train(
    trainer: Trainer,
    state: TrainState,
    rows: batches.Dataset | batches.RandomRows,
    evaluations: Sequence[Evaluation],
    config: TrainConfig,
    workdir: Workdir,
    pack: batches.Pack | None = None,
) -> tuple[TrainState, Results]:
    """Trains from the newest checkpoint, or from `state`, to the end. Returns the last scores."""
    steps = config.total_steps(len(rows))

    def evaluate(step: int) -> Results:
        due = [each for each in evaluations if step % each.every == 0 or step == steps]
        return scores(due, state.model, step)

    def finish(step: int, output: StepOutput) -> dict[str, float]:
        output = jax.device_get(output)
        values = metrics.summarize(output.metrics, trainer.task.loss_weights)
        if not math.isfinite(values["loss"] + output.gradient_norm):
            raise UserError(
                f"The loss or its gradient is not finite at step {step}; earlier checkpoints are "
                "kept. Start a new run with a lower train.learning_rate."
            )
        log.advance(int(output.tokens))
        return values | {
            "gradient_norm": float(output.gradient_norm),
            "learning_rate": float(output.learning_rate),
        }

    with (
        preemption.watch() as is_preempted,  # outermost, so it also covers a background save
        Checkpoints(
            workdir.checkpoints, config.keep_checkpoints, config.checkpoint_every
        ) as checkpoints,
    ):
        state = checkpoints.resume(state)
        done = int(state.step)
        results = evaluate(steps) if done == steps else {}
        remaining, seed = range(done, steps), int(state.seed)
        stream = batches.shuffled(rows, config.batch_size, seed, remaining, trainer.share, pack)
        with TrainingLog(workdir, done, steps) as log:
            pending: tuple[int, StepOutput] | None = None
            for step, batch in traced(enumerate(stream, done + 1), config.profile_step, workdir):
                state, output = trainer.train(state, trainer.place(batch))
                # Metrics are fetched one step late, so that the device always has work queued.
                if pending:
                    values = finish(*pending)
                    if pending[0] % config.log_every == 0:
                        log.write(pending[0], values)
                pending = step, output
                stopping = is_preempted(step) and step < steps
                saving = stopping or step == steps or checkpoints.is_due(step)
                if saving or any(step % each.every == 0 for each in evaluations):
                    values, pending = finish(step, output), None
                    results = evaluate(step)
                    if results or step % config.log_every == 0 or step == steps:
                        log.write(step, values | flatten(results, "/"))
                    if saving:
                        workdir.save({})  # uploads the log to a bucket before the checkpoint
                        checkpoints.save(step, state)
                    if stopping:
                        progress.note(f"SIGTERM: saving step {step}. Repeat the command to resume.")
                        raise SystemExit(preemption.EXIT_STATUS)
                    log.restart_clock()
    return state, results


def scores(evaluations: Sequence[Evaluation], model: Any, step: int) -> Results:
    found = (each.score(model, step) for each in evaluations)
    return {name: values for sets in found for name, values in sets.items()}


def measure_start(evaluations: Sequence[Evaluation], model: Any, workdir: Workdir) -> None:
    """Evaluates the starting model, and saves its scores beside any earlier ones."""
    if results := scores(evaluations, model, 0):
        progress.note(f"before training  {'  '.join(headlines(flatten(results, '/')))}")
    workdir.save({workdir.before.name: (workdir.read(workdir.before) or {}) | results})


def validation(trainer: Trainer, rows: batches.Dataset, config: CorpusTrainConfig) -> Evaluation:
    """Returns an evaluation of the task's own losses and scores on held-out rows."""

    def score(model: Any, step: int) -> Results:
        size, max_batches = config.batch_size, config.eval_batches
        stream = batches.validation_batches(rows, size, max_batches, trainer.share)
        measured = []
        for number, batch in enumerate(stream):
            measured.append(trainer.validate(model, trainer.place(batch), number))
            # As in training, the host stays one batch ahead of the devices.
            jax.block_until_ready(measured[-2:-1])
        total = functools.reduce(metrics.add, jax.device_get(measured))
        return {"validation": metrics.summarize(total, trainer.task.loss_weights)}

    return Evaluation(score, config.eval_every)
