"""Runs a fine-tuned GPT or encoder on the examples of a task."""

import functools
from collections.abc import Callable

import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh
from jaxtyping import Array, Bool, Float, Shaped

from kgplm_jax.classification.tasks import TaskSpec
from kgplm_jax.classification.transformations import EncodedExample, EncodedSet
from kgplm_jax.distributed import compilation, sharding
from kgplm_jax.huggingface import weights
from kgplm_jax.huggingface.pretrained import Pretrained
from kgplm_jax.inference import batching
from kgplm_jax.models.dropout import Seeds, dropout, random_bits, split
from kgplm_jax.models.heads import CausalLM, SequenceClassifier
from kgplm_jax.models.layers import gather
from kgplm_jax.models.transformer import Hidden

_PADDING_SCORE = -1e9  # the score of a padding choice, in an example with fewer choices than others


Classifier = CausalLM | SequenceClassifier


def model_class(
    source: Pretrained, outputs: int, dropout: float | None = None
) -> Callable[..., Classifier]:
    """Returns the constructor of the family's classifier. `dropout` replaces its head's own."""
    if not source.family.classifier_head:
        return functools.partial(CausalLM, outputs=outputs)
    form = source.family.classifier_head(source.config)
    if dropout is not None and form.dropout:
        form = form._replace(dropout=dropout)
    return functools.partial(SequenceClassifier, form=form, outputs=outputs)


def load(source: Pretrained, spec: TaskSpec) -> Classifier:
    return weights.load(source, kind=model_class(source, spec.outputs))


def outputs(
    model: Classifier,
    inputs: EncodedSet,
    spec: TaskSpec,
    mesh: Mesh | None = None,
    caption: str | None = None,
) -> list[np.ndarray]:
    """Returns, for each example, the logits of its classes or choices, or its regression score."""
    are_answers = spec.kind == "multiple_choice"
    examples = [inputs[number] for number in range(len(inputs))]
    length = inputs.max_length
    shortest = fewest_tokens(inputs.lengths) if batching.is_on_cpu() else 2
    function = functools.partial(of_rows, model, are_answers=are_answers, shortest=shortest)
    found = {
        number: own[-1, examples[number].extract[-1]] if are_answers else own[-1]
        for number, own in batching.over_examples(function, examples, length, caption, mesh)
    }
    return [found[number] for number in range(len(inputs))]


def fewest_tokens(lengths: np.ndarray) -> int:
    """Returns a length that no example is below. Each new value needs a compilation."""
    return 8 if lengths.min() >= 8 else 2


@functools.partial(compilation.jit, static_argnames=("are_answers", "shortest"))
def of_rows(
    model: Classifier, rows: EncodedExample, are_answers: bool, shortest: int = 2
) -> Float[Array, "batch length outputs"]:
    _, scores = run(model, rows, None, shortest)
    return combine(scores, rows.extract, are_answers)


def as_rows(array: Shaped[Array, "batch length choices"]) -> Shaped[Array, "rows length"]:
    return sharding.by_row(array.swapaxes(1, 2).reshape(-1, array.shape[1]))


def run(
    model: Classifier,
    rows: EncodedExample,
    seeds: Seeds | None = None,
    shortest: int = 2,
) -> tuple[Hidden | None, Float[Array, "batch length choices outputs"]]:
    """Returns GPT's final hidden states, with one row per choice, and the outputs at each token.

    `shortest` bounds the examples in a row, so an encoder's last block runs for only that many.
    """
    batch, length, num_choices = rows.tokens.shape
    seeds = None if seeds is None else random_bits(seeds, num_choices).ravel()
    tokens, segments, hidden = as_rows(rows.tokens), as_rows(rows.segments), None
    if isinstance(model, CausalLM):
        body_seeds, head_seeds = split(seeds, 2)
        hidden = model.decoder(tokens, segments, body_seeds)
        scores = model.score(
            dropout(hidden.astype(jnp.float32), head_seeds, model.decoder.sizes.dropout)
        )
    else:
        by_text = model.classify(tokens, segments, as_rows(rows.types), seeds, length // shortest)
        scores = gather(by_text, jnp.maximum(segments - 1, 0))
    return hidden, scores.reshape(batch, num_choices, length, -1).swapaxes(1, 2)


def combine(
    scores: Float[Array, "batch length choices outputs"],
    extract: Bool[Array, "batch length choices"],
    are_answers: bool,
) -> Float[Array, "batch length outputs"]:
    """Returns a score per choice, or else per class. It is valid at an example's last token.

    GPT's Wy is linear, so adding the scores of a pair's two orders equals adding their states.
    """
    return jnp.where(extract, scores[..., 0], _PADDING_SCORE) if are_answers else scores.sum(2)
