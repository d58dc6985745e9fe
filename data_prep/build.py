"""The passes of a build: read and index, mark and tokenise, count, then pack and write."""

import contextlib
import functools
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from data_prep import corpus
from data_prep.common import arrays, tokenizer
from data_prep.common.errors import UserError
from data_prep.common.files import write_json
from data_prep.options import Options
from data_prep.runtime.staging import staging
from data_prep.runtime.workers import Workers
from data_prep.runtime.workspace import WorkItem, Workspace
from data_prep.sources.protocol import Source
from data_prep.stages import counts, report, shards, writer
from data_prep.stages.shards import RowLayout
from data_prep.stages.tokenize import Encoder


class Built(NamedTuple):
    report: dict[str, Any]
    seconds: dict[str, float]  # By pass.
    reused: int  # Parts that an earlier, interrupted build had finished.


def build(source: Source, options: Options) -> Built:
    with (
        staging(options.out, options.overwrite) as (stage, scratch),
        contextlib.closing(Workers(options.workers)) as workers,
        ThreadPoolExecutor(1) as beside,
    ):
        # Importing transformers takes seconds, in which the workers can read.
        loading = beside.submit(_set_up_tokenizer, options, stage)
        workspace = Workspace(scratch, workers, lambda: loading.done() and loading.result())
        indexed = source.prepare(workspace)
        layout, special_ids, fingerprint = loading.result()
        file = stage / corpus.TOKENIZER / "tokenizer.json"
        alone = len(indexed.parts) == 1

        encoded = workspace.folder("tokens", indexed.folder, indexed.settings, fingerprint, layout)
        room = layout.length - layout.frame
        encoder = Encoder(indexed.mark, file, special_ids, room)
        jobs = [WorkItem(encoded / str(n), part, n + 1) for n, part in enumerate(indexed.parts)]
        summaries = list(workspace.run("tokenising", encoder.encode, jobs, len(jobs)))
        lots = np.concatenate([summary.lots[summary.sizes > 0] for summary in summaries])
        if not len(lots):
            skipped = dict(+indexed.skipped)
            raise UserError(
                f"{source.files[0]}: no article with text was found"
                f"{f' (skipped: {skipped})' if skipped else ''}; give a file of articles"
            )

        counted = workspace.folder("census", encoded)
        mentions = [summary.stem.with_suffix(".mentions") for summary in summaries]
        take = functools.partial(counts.count, mentions, indexed.folder, counted, workers.count)
        totals = workspace.once("counting", counted / "census", take)

        threshold = counts.validation_threshold(lots, options.validation_share)
        packed = workspace.folder("rows", encoded, threshold)
        divided = shards.divide(summaries, threshold)
        reached = arrays.bounds(shard.tokens for shard in divided).tolist()
        jobs = [WorkItem(packed / str(n), shard, reached[n + 1]) for n, shard in enumerate(divided)]
        write = functools.partial(shards.write, layout=layout, census=counted)
        written = list(workspace.run("packing", write, jobs, reached[-1], alone))

        writer.gather(stage, written, counted, totals.types, layout, fingerprint)
        figures = report.make(summaries, written, totals, indexed.skipped, layout.length)
        write_json(stage / corpus.REPORT, figures)
    return Built(figures, workspace.seconds, workspace.reused)


def _set_up_tokenizer(options: Options, stage: Path) -> tuple[RowLayout, list[int], str]:
    loaded = tokenizer.load(options.tokenizer)
    try:
        loaded.save_pretrained(stage / corpus.TOKENIZER)
    except Exception as error:  # Its Rust half raises no narrower type.
        raise OSError(f"cannot write {options.out} ({error}); check the free disk space") from error
    sample = loaded("a", return_special_tokens_mask=True)
    ids, added = sample["input_ids"], sample["special_tokens_mask"]
    before, after = ids[: added.index(0)], ids[len(ids) - added[::-1].index(0) :]
    layout = RowLayout(options.length, before, after, loaded.pad_token_id or 0)
    return layout, loaded.all_special_ids, tokenizer.fingerprint(loaded)
