"""The one training loop. It knows no task.

A step's batch and random keys depend on the seed and the step alone, so the state of a run is its
weights, its optimizer and its step.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax

from data_prep.errors import UserError
from kgplm_jax import hosts, metrics, optimizer, preemption
from kgplm_jax.checkpoint import Checkpoints
from kgplm_jax.config import CorpusTrain, Train
from kgplm_jax.data import batches
from kgplm_jax.logbook import Logbook, traced
from kgplm_jax.step import Report, State, Stepper
from kgplm_jax.workdir import Results, Workdir


class Evaluation(NamedTuple):
    """Scores of the model, taken `every` so many steps and at the end."""

    score: Callable[[Any, int], Results]  # of the model after a step
    every: int


def train(
    stepper: Stepper,
    state: State,
    rows: batches.Rows,
    evaluations: Sequence[Evaluation],
    config: Train,
    workdir: Workdir,
    pack: batches.Pack | None = None,
) -> tuple[State, Results]:
    """Trains from the newest checkpoint, or from `state`, to the end. Returns the last scores."""
    steps = config.total_steps(len(rows))
    rate = optimizer.schedule(config, steps)

    def evaluate(step: int) -> Results:
        due = [each for each in evaluations if step % each.every == 0 or step == steps]
        found = (each.score(state.model, step) for each in due)
        return {name: scores for sets in found for name, scores in sets.items()}

    def finish(step: int, report: Report) -> dict[str, float]:
        report = jax.device_get(report)
        values = metrics.summarise(report.metrics, stepper.task.loss_weights)
        if not math.isfinite(values["loss"] + report.gradient_norm):
            raise UserError(
                f"The loss or its gradient is not finite at step {step}; earlier checkpoints are "
                "kept. Start a new run with a lower train.learning_rate."
            )
        logbook.advance(int(report.tokens))
        return values | {
            "gradient_norm": float(report.gradient_norm),
            "learning_rate": float(rate(step - 1)),
        }

    with (
        preemption.watch() as is_preempted,  # outermost, to outlast a save in the background
        Checkpoints(workdir.checkpoints, config.keep_checkpoints) as checkpoints,
    ):
        state = checkpoints.resume(state)
        done = int(state.step)
        results = evaluate(steps) if done == steps else {}
        stream = batches.shuffled(
            rows, config.batch_size, int(state.seed), range(done, steps), stepper.share, pack
        )
        with Logbook(workdir, done, steps) as logbook:
            pending: tuple[int, Report] | None = None
            for step, batch in traced(enumerate(stream, done + 1), config.profile_step, workdir):
                state, report = stepper.train(state, stepper.place(batch))
                # A report is fetched one step late, so that the device always has work queued.
                if pending:
                    values = finish(*pending)
                    if pending[0] % config.log_every == 0:
                        logbook.write(pending[0], values)
                pending = step, report
                stopping = is_preempted(step) and step < steps
                saving = stopping or step % config.checkpoint_every == 0 or step == steps
                if saving or any(step % each.every == 0 for each in evaluations):
                    values, pending = finish(step, report), None
                    results = evaluate(step)
                    if results or step % config.log_every == 0 or step == steps:
                        logbook.write(step, values | _by_set(results))
                    if saving:
                        with hosts.together():
                            workdir.sync()  # no checkpoint is ever ahead of the log
                        checkpoints.save(step, state)
                    if stopping:
                        logbook.say(f"SIGTERM: saving step {step}. The same command goes on.")
                        raise SystemExit(preemption.EXIT_STATUS)
                    logbook.restart_clock()
    return state, results


def validation(stepper: Stepper, rows: batches.Rows, config: CorpusTrain) -> Evaluation:
    """The task's own losses and scores on held-out rows."""

    def score(model: Any, step: int) -> Results:
        total: metrics.Metrics = {}
        stream = batches.held_out(rows, config.batch_size, config.eval_batches, stepper.share)
        for number, batch in enumerate(stream):
            measured = stepper.validate(model, stepper.place(batch), number)
            total = metrics.add(total, measured) if total else measured
        return {"validation": metrics.summarise(total, stepper.task.loss_weights)}

    return Evaluation(score, config.eval_every)


def _by_set(results: Results) -> dict[str, float]:
    return {
        f"{name}/{key}": value for name, scores in results.items() for key, value in scores.items()
    }
