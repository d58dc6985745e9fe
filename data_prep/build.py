"""The passes of a build: read, link and tokenise, count, then pack and write."""

import functools
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from rich.console import Console
from rich.progress import Progress

from data_prep import corpus, parts, tokenizer, writer
from data_prep.articles import SOURCES, Article
from data_prep.assemble import Assembler, Layout
from data_prep.census import Census
from data_prep.encode import Encoder
from data_prep.errors import UserError
from data_prep.workers import ordered_map

Link = Callable[[list[Article]], Iterable[Article]]


@dataclass(frozen=True)
class Options:
    out: Path
    tokenizer: str
    length: int
    validation_share: float
    workers: int
    overwrite: bool


class Workspace(NamedTuple):
    """What the first pass is lent."""

    scratch: Path
    workers: int
    skipped: Counter[str]
    progress: Progress


class Source(Protocol):
    """A kind of input."""

    files: list[Path]

    def read(self, workspace: Workspace) -> tuple[list[Path], Link]:
        """Saves all articles in parts. The function completes a part's spans, in any process."""


def build(source: Source, options: Options) -> dict[str, Any]:
    """Writes the corpus and returns its report."""
    console = Console(stderr=True)
    with (
        writer.staging(options.out, options.overwrite) as (stage, scratch),
        Progress(console=console, transient=True, disable=not console.is_terminal) as progress,
    ):
        layout, encoder, tokenizer_fingerprint = _set_up_tokenizer(options, stage)
        skipped: Counter[str] = Counter()
        files, link = source.read(Workspace(scratch, options.workers, skipped, progress))

        census = Census()
        encode = functools.partial(_encode_part, link=link, encoder=encoder)
        results = ordered_map(encode, files, options.workers)
        for found, left_out in progress.track(results, len(files), description="Tokenising"):
            census.add(found)
            skipped.update(left_out)
        if not census.lots:
            raise UserError(
                f"{source.files[0]}: no article with text was found"
                f"{f' (skipped: {dict(skipped)})' if skipped else ''}; give a file of articles"
            )

        rows = Assembler(layout, census)
        output = writer.Writer(stage, layout.length)
        threshold = census.validation_threshold(options.validation_share)
        for split in corpus.SPLITS:
            reading = progress.track(files, description=f"Packing {split}")
            articles = (
                article
                for file in reading
                for article in parts.load(file)
                if (article.lot < threshold) == (split == "validation")
            )
            output.write_split(split, rows.records(split, articles))
        output.finish(
            rows.replacements.table,
            rows.entities,
            rows.types,
            list(SOURCES),
            (layout.before, layout.after),
            tokenizer_fingerprint,
        )
        report = rows.report(skipped)
        writer.write_json(stage / corpus.REPORT, report)
    return report


def _set_up_tokenizer(options: Options, stage: Path) -> tuple[Layout, Encoder, str]:
    loaded = tokenizer.load(options.tokenizer)
    loaded.save_pretrained(stage / corpus.TOKENIZER)
    sample = loaded("a", return_special_tokens_mask=True)
    ids, added = sample["input_ids"], sample["special_tokens_mask"]
    before, after = ids[: added.index(0)], ids[len(ids) - added[::-1].index(0) :]
    layout = Layout(options.length, before, after, loaded.pad_token_id or 0)
    encoder = Encoder(
        tokenizer_file=stage / corpus.TOKENIZER / "tokenizer.json",
        special_ids=frozenset(loaded.all_special_ids),
        longest_span=layout.length - layout.frame,
    )
    return layout, encoder, tokenizer.fingerprint(loaded)


def _encode_part(file: Path, link: Link, encoder: Encoder) -> tuple[Census, Counter[str]]:
    """Replaces a part's articles by their tokens."""
    skipped: Counter[str] = Counter()
    articles = []
    for article in link(parts.load(file)):
        encoded = encoder(article, skipped)
        if len(encoded.tokens):
            articles.append(encoded)
        else:
            skipped["no_text"] += 1
    parts.save(file, articles)
    return Census(articles), skipped
