"""A fine-tuned GPT's outputs for a task's examples."""

import functools

import jax
import numpy as np
from jax.sharding import Mesh
from jaxtyping import Array, Float

from kgplm_jax.data.task_table import Spec
from kgplm_jax.data.transformations import Input, Inputs
from kgplm_jax.evaluation import passes
from kgplm_jax.models import lanes
from kgplm_jax.models.heads import GPT


def outputs(
    model: GPT, inputs: Inputs, spec: Spec, mesh: Mesh | None = None, caption: str | None = None
) -> list[np.ndarray]:
    """For each example: the logits of its classes or of its answers, or its one score."""
    are_answers = spec.kind == "multiple_choice"
    examples = [inputs[number] for number in range(len(inputs))]
    length = passes.row_length(int(inputs.lengths.max()), model.decoder.sizes.max_length)
    function = functools.partial(of_rows, model, are_answers=are_answers)
    found = {
        number: own[-1, examples[number].extract[-1]] if are_answers else own[-1]
        for number, own in passes.over_examples(function, examples, length, caption, mesh)
    }
    return [found[number] for number in range(len(inputs))]


@functools.partial(jax.jit, static_argnames="are_answers")
def of_rows(model: GPT, rows: Input, are_answers: bool) -> Float[Array, "batch length outputs"]:
    _, scores = lanes.run(model, rows.tokens, rows.segments)
    return lanes.combine(scores, rows.extract, are_answers)
