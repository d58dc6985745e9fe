"""Runs a model over many texts, packed into rows, at the highest matmul precision.

Each shape needs a compilation. On a CPU padding costs more than that, so the shapes follow the
texts. An accelerator gets two: one for a text or two, and one for any more.
"""

import contextlib
import contextvars
import functools
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec
from jaxtyping import Array, ArrayLike

from data_prep.common import progress
from kgplm_jax.distributed import compilation, hosts, sharding
from kgplm_jax.inference.masked_texts import TokenIds
from kgplm_jax.models import flatten
from kgplm_jax.models.architecture import Architecture
from kgplm_jax.models.heads import KgPLM, LanguageModel, shapes_of
from kgplm_jax.models.transformer import Compute
from kgplm_jax.training import packing

_PRECISION = "highest"
_SHORTEST_ROW = 16  # for a single short text
_LONG_ROW = 512  # in longer rows, attention costs so much that short texts get rows of their own
_TOKENS_AT_ONCE = {"cpu": 512, "accelerator": 8192}  # on each device
_FEW = 16  # an accelerator's small chunk is this many times smaller than its large one
_is_long_work = contextvars.ContextVar("is_long_work", default=False)


class _TokenizedText(NamedTuple):
    tokens: np.ndarray
    segments: np.ndarray


def in_float32(model: LanguageModel) -> LanguageModel:
    return on_one_device(model, "float32")


def on_one_device(model: LanguageModel, dtype: str) -> LanguageModel:
    return jax.device_put(plain(model, dtype), jax.local_devices()[0])


def plain(model: LanguageModel, dtype: str = "float32") -> LanguageModel:
    """Returns the same model, computing in `dtype` with plain attention."""
    if model.transformer.compute == Compute(dtype):
        return model
    like = _plain(model.__class__, model.transformer.sizes, dtype)
    return flatten.from_dict(like, flatten.to_dict(model))


def on_all_devices(model: Any) -> tuple[Any, Mesh]:
    """Replicates the weights on all devices. Returns them with the mesh to shard rows over."""
    mesh = sharding.make_mesh(fsdp=1)
    return sharding.spread(model, NamedSharding(mesh, PartitionSpec())), mesh


@functools.cache
def _plain(kind: type, sizes: Architecture, dtype: str) -> Any:
    return shapes_of(kind, sizes, Compute(dtype))


def over_texts(
    function: Callable[[KgPLM, Array, Array], ArrayLike],
    model: KgPLM,
    texts: Iterable[TokenIds],
    caption: str | None = None,
) -> Iterator[tuple[TokenIds, np.ndarray]]:
    """Yields each distinct text with its part of `function(model, tokens, segments)`."""
    distinct = list(dict.fromkeys(texts))
    arrays = (np.array(text, np.int32) for text in distinct)
    examples = [_TokenizedText(tokens, np.ones_like(tokens)) for tokens in arrays]
    outputs = over_examples(lambda rows: function(model, *rows), examples, caption=caption)
    for number, output in outputs:
        yield distinct[number], output


def is_on_cpu() -> bool:
    return jax.default_backend() == "cpu"


@contextlib.contextmanager
def for_texts(count: int) -> Iterator[None]:
    """For many passes over ever fewer texts. If they start as many, the large shape serves all."""
    before = _is_long_work.set(count > _FEW)
    try:
        yield
    finally:
        _is_long_work.reset(before)


def row_length(longest: int, most: int = 2**31) -> int:
    """Returns the length of the rows for texts of up to `longest` tokens."""
    if is_on_cpu():
        return packing.row_length(longest, most)
    return min(next(x for n in itertools.count() if (x := _LONG_ROW * 4**n) >= longest), most)


def over_examples(
    function: Callable[[Any], ArrayLike],
    examples: Sequence[Any],
    most: int = 2**31,
    caption: str | None = None,
    mesh: Mesh | None = None,
    least: int = 0,
) -> Iterator[tuple[int, np.ndarray]]:
    """Yields each example's index with its part of the per-token output of `function(rows)`.

    Full rows have from `least` to `most` tokens. With a `caption`, progress is shown. With a
    `mesh`, the rows are sharded over it.
    """
    if not examples:
        return
    lengths = [len(each.segments) for each in examples]
    length = row_length(max(least, *lengths), most)
    short = [n for n, size in enumerate(lengths) if size <= length // 4]
    if length > _LONG_ROW and 0 < len(short) < len(examples):
        for group in short, sorted(set(range(len(examples))) - set(short)):
            own = [examples[n] for n in group]
            for n, output in over_examples(function, own, most, caption, mesh, least):
                yield group[n], output
        return
    if is_on_cpu():
        length = min(length, single_row(sum(lengths)))
    places = packing.arrange(lengths, length)
    rows = packing.join(examples, places, length)
    chunks = in_chunks(
        lambda *arrays: function(type(rows)(*arrays)),
        rows_at_once(rows.tokens[0].size),
        *rows,
        mesh=mesh,
    )
    outputs = (row for chunk in chunks for row in chunk)
    with progress.showing(caption, len(places)) as show:
        for done, (row, output) in enumerate(zip(places, outputs, strict=True), 1):
            ends = np.cumsum([lengths[number] for number in row])
            yield from zip(row, np.split(output, ends), strict=False)
            show(done)


def in_chunks(
    function: Callable[..., Any],
    most: int,
    *arrays: np.ndarray,
    mesh: Mesh | None = None,
    stay: bool = False,
) -> Iterator[Any]:
    """Maps `function` over chunks of one size, so that it compiles once.

    Results that `stay` are left on the device, with the rows that fill up the last chunk.
    """
    count, devices = len(arrays[0]), mesh.size if mesh else 1
    size = devices * _chunk_size(-(-count // devices), most)

    def run(start: int) -> Any:
        chunk = [array[np.arange(start, start + size) % count] for array in arrays]
        with contextlib.ExitStack() as stack:
            stack.enter_context(jax.default_matmul_precision(_PRECISION))
            if mesh:
                chunk = sharding.spread(chunk, NamedSharding(mesh, sharding.ROWS))
                stack.enter_context(jax.set_mesh(mesh))
            result = function(*chunk)
        if stay:
            return result
        result = jax.device_get(hosts.gather(result) if mesh else result)
        return jax.tree.map(lambda array: array[: count - start], result)

    yield run(0)
    # Two chunks run at once, because one leaves cores idle at times. Not on several devices: there,
    # two threads could start their collectives in different orders.
    threads = 2 if devices == 1 else 1
    with ThreadPoolExecutor(threads) as pool:
        ahead = []
        for start in range(size, count, size):
            ahead.append(pool.submit(run, start))
            if len(ahead) > threads:
                yield ahead.pop(0).result()
        yield from (each.result() for each in ahead)


def lower(
    function: Callable[[Any, Any], Any], model: Any, row: Any, mesh: Mesh, platform: str
) -> jax.stages.Lowered:
    """Lowers `function(model, rows)` from shapes alone, as `over_examples` would run it."""
    count = mesh.size * rows_at_once(row.tokens.size, platform)
    weights = sharding.shapes(model, sharding.of_weights(model, mesh))
    rows = sharding.shapes(row, NamedSharding(mesh, sharding.ROWS), count)
    with (
        jax.default_matmul_precision(_PRECISION),
        jax.sharding.use_abstract_mesh(mesh.abstract_mesh),
    ):
        return jax.jit(function, compiler_options=compilation.options(platform)).lower(
            weights, rows
        )


def rows_at_once(tokens_per_row: int, platform: str | None = None) -> int:
    is_cpu = platform == "cpu" if platform else is_on_cpu()
    return max(1, round(_TOKENS_AT_ONCE["cpu" if is_cpu else "accelerator"] / tokens_per_row))


def _chunk_size(count: int, most: int) -> int:
    if is_on_cpu():
        return min(most, packing.power_of_two(count))
    few = max(1, most // _FEW)
    return few if count <= 2 * few and not _is_long_work.get() else most


def single_row(tokens: int) -> int:
    """Returns the next of 16, 32, 48, 64, 96, 128, 192 and so on: padding is time lost."""
    step = max(_SHORTEST_ROW, packing.power_of_two(tokens) // 4)
    return tokens + -tokens % step
