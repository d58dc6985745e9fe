"""Runs the stages of a build: read and index, mark and tokenize, count, then pack and write."""

import contextlib
import functools
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np

from data_prep import corpus
from data_prep.common import arrays, tokenizer
from data_prep.common.errors import UserError, require_utf8
from data_prep.common.files import write_json
from data_prep.corpus.runtime import chunks
from data_prep.corpus.runtime.staging import staging
from data_prep.corpus.runtime.workers import Workers
from data_prep.corpus.runtime.workspace import WorkItem, Workspace
from data_prep.corpus.source import ENTITY_RECORDS, Source
from data_prep.corpus.stages import counts, report, shards, writer
from data_prep.corpus.stages.shards import RowLayout
from data_prep.corpus.stages.tokenize import Encoder
from data_prep.corpus.stages.withholding import Withholding
from data_prep.facts.files import read_facts
from data_prep.options import Options


class Built(NamedTuple):
    report: dict[str, Any]
    seconds: dict[str, float]  # By stage.
    reused: int  # The number of chunks that an earlier, interrupted build had finished.


def build(source: Source, options: Options) -> Built:
    corpus.require_array_record()
    require_utf8(options.out.absolute(), "--out")
    withholding = None
    if options.withhold:
        facts = read_facts(options.withhold)
        withholding = Withholding(facts, options.withhold_seed, source.language)
    with (
        staging(options.out, options.overwrite) as (built, scratch),
        contextlib.closing(Workers(options.workers)) as workers,
        ThreadPoolExecutor(1) as background,
    ):
        # Importing transformers takes seconds, so the workers start reading in the meantime.
        loading = background.submit(_set_up_tokenizer, options, built)
        workspace = Workspace(scratch, workers, lambda: loading.done() and loading.result())
        indexed = source.prepare(workspace)
        layout, special_ids, fingerprint = loading.result()
        file = built / corpus.TOKENIZER / "tokenizer.json"
        in_process = len(indexed.chunks) == 1

        inputs = [indexed.folder, indexed.settings, fingerprint, layout]
        encoded = workspace.folder(
            "tokens", *inputs, *[withholding.identity] if withholding else ()
        )
        if withholding:
            withholding.read_entities(indexed.folder / ENTITY_RECORDS)
            chunks.save(encoded / "withholding", withholding)
        room = layout.length - layout.frame
        shared = encoded / "withholding" if withholding else None
        encoder = Encoder(indexed.mark, file, special_ids, room, shared)
        jobs = [WorkItem(encoded / str(n), chunk, n + 1) for n, chunk in enumerate(indexed.chunks)]
        summaries = list(workspace.run("tokenizing", encoder.encode, jobs, len(jobs)))
        split_hashes = np.concatenate([each.split_hashes[each.sizes > 0] for each in summaries])
        if not len(split_hashes):
            if any(each.withheld and each.withheld.counts["sentences"] for each in summaries):
                raise UserError("--withhold leaves no sentence. Give more text, or other facts")
            skipped = dict(+indexed.skipped)
            raise UserError(
                f"{source.files[0]}: no article with text was found"
                f"{f' (skipped: {skipped})' if skipped else ''}; give a file of articles"
            )

        counted = workspace.folder("counts", encoded)
        mentions = [summary.stem.with_suffix(".mentions") for summary in summaries]
        count = functools.partial(counts.count, mentions, indexed.folder, counted, workers.count)
        totals = workspace.once("counting", counted / "counts", count)

        threshold = counts.validation_threshold(split_hashes, options.validation_share)
        packed = workspace.folder("rows", encoded, threshold)
        divided = shards.divide(summaries, threshold)
        reached = arrays.bounds(shard.tokens for shard in divided).tolist()
        jobs = [WorkItem(packed / str(n), shard, reached[n + 1]) for n, shard in enumerate(divided)]
        write = functools.partial(shards.write, layout=layout, counts_folder=counted)
        written = list(workspace.run("packing", write, jobs, reached[-1], in_process))

        figures = report.make(summaries, written, totals, indexed.skipped, layout.length)
        figures |= indexed.report()
        if withholding:
            found = [each.withheld for each in summaries]
            halves, figures["withheld"] = withholding.recorded(found, threshold)
            write_json(built / corpus.HALVES, msgspec.to_builtins(halves))
        writer.gather(built, written, counted, totals.types, layout, fingerprint)
        write_json(built / corpus.REPORT, figures)
    return Built(figures, workspace.seconds, workspace.reused)


def _set_up_tokenizer(options: Options, built: Path) -> tuple[RowLayout, list[int], str]:
    loaded = tokenizer.load(options.tokenizer)
    try:
        loaded.save_pretrained(built / corpus.TOKENIZER)
    except Exception as error:  # The Rust tokenizer raises a plain Exception.
        raise OSError(f"cannot write {options.out} ({error}); check the free disk space") from error
    sample = loaded("a", return_special_tokens_mask=True)
    ids, added = sample["input_ids"], sample["special_tokens_mask"]
    before, after = ids[: added.index(0)], ids[len(ids) - added[::-1].index(0) :]
    layout = RowLayout(options.length, before, after, loaded.pad_token_id or 0)
    return layout, loaded.all_special_ids, tokenizer.fingerprint(loaded)
