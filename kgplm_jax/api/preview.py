"""Shows in colour what K-MASK and K-Replace do to the rows of a corpus."""

import itertools

import jax
import numpy as np
import tokenizers
from rich.table import Table
from rich.text import Text

from data_prep.common.paths import PathLike
from data_prep.corpus import Corpus, Row
from kgplm_jax.distributed import compilation
from kgplm_jax.pretraining.corruption import Vocabulary
from kgplm_jax.pretraining.kgplm import KgPLMTask, Lookups
from kgplm_jax.pretraining.settings import ObjectiveConfig
from kgplm_jax.reporting.display import literal

_SPAN, _TOKEN = "bold white on dark_magenta", "bold black on yellow"


def show_corruption(corpus: PathLike, rows: int = 5, seed: int = 0) -> Table:
    """Returns a table of random rows, corrupted by the same code as in training."""
    opened = Corpus(corpus)
    tokenizer = opened.tokenizer()
    source = opened.rows("train")
    indices = np.random.default_rng(seed).permutation(len(source))[: max(rows, 1)]
    chosen = [source[index] for index in indices]
    vocabulary = Vocabulary.of(len(tokenizer), tokenizer.all_special_ids, tokenizer.mask_token_id)
    examples, _ = compilation.jit(KgPLMTask(ObjectiveConfig()).prepare)(
        Row(*map(np.stack, zip(*chosen, strict=True))),
        jax.random.split(jax.random.key(seed), len(chosen)),
        Lookups(vocabulary, opened.table()),
    )
    masked, replaced = jax.device_get((examples.masked, examples.replaced))

    key = Text.assemble(("knowledge span", "underline"), "  selected: ", (" span ", _SPAN), " ")
    table = Table(box=None, show_header=False, title=key + Text(" single token ", _TOKEN))
    decoder = tokenizer.backend_tokenizer
    for number, row in enumerate(chosen):
        real = row.segments > 0
        marks = np.where(row.span_ids >= 0, "underline", "")
        table.add_row(Text("Text", "dim"), _coloured(decoder, row.tokens[real], marks[real]))
        for name, (tokens, selection) in [("K-MASK", masked), ("K-Replace", replaced)]:
            single = np.where(selection.tokens[number], _TOKEN, "")
            marks = np.where(selection.in_span[number], _SPAN, single)
            table.add_row(Text(name, "dim"), _coloured(decoder, tokens[number][real], marks[real]))
        table.add_row()
    return table


def _coloured(decoder: tokenizers.Tokenizer, tokens: np.ndarray, styles: np.ndarray) -> Text:
    """Decodes styled tokens. It decodes whole prefixes, as a decoder may add spaces in between."""
    line, end, done = Text(), 0, 0
    whole = decoder.decode(tokens.tolist(), skip_special_tokens=False)
    for style, run in itertools.groupby(styles.tolist()):
        end += len(list(run))
        upto = len(decoder.decode(tokens[:end].tolist(), skip_special_tokens=False))
        part = whole[done:upto]
        line += literal(part[: len(part) - len(part.lstrip())]) + literal(part.lstrip(), style)
        done = max(done, upto)
    return line
