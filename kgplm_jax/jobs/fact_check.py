"""Fact checking: sentences are marked and repaired; LAMA facts measure how far to trust that."""

import dataclasses
import hashlib
from pathlib import Path
from typing import Any

import msgspec
from rich.console import Console

from data_prep import paths
from kgplm_jax.config import FactCheck, required
from kgplm_jax.display import literal
from kgplm_jax.evaluation import printing, sentences
from kgplm_jax.evaluation.facts import Facts, holds_facts, read_facts
from kgplm_jax.pretrained import Pretrained
from kgplm_jax.workdir import Results, Workdir, write_json, write_lines

MOST_SHOWN = 200  # of a file's sentences; checked.jsonl has them all


def run(config: FactCheck, workdir: Workdir) -> Results:
    path = required(config.data.path, "data.path", "SENTENCES_OR_FACTS")
    facts = read_facts(path) if holds_facts(path) else None
    texts = {} if facts else sentences.read_sentences(path)
    source = Pretrained.find(required(config.model.name, "model.name", "RUN/export"))
    sentences.require_discriminator(source)
    parsed = {file: sentences.parse_all(source, lines) for file, lines in texts.items()}

    content = [[list(lines.values()) for lines in texts.values()], facts and facts.fingerprint()]
    with workdir.claim(config, hashlib.sha256(msgspec.json.encode(content)).hexdigest()):
        from kgplm_jax import huggingface
        from kgplm_jax.evaluation.passes import in_float32

        model = in_float32(huggingface.load(source))
        if facts:
            results = _judge(model, source, facts, config.seed, workdir)
        else:
            results = _check(model, source, parsed, config.threshold, workdir)
        write_json(workdir.results, results)
    print(f"A score is the model's suspicion, not the truth. The JSON is in {workdir.home}")
    return results


def _check(
    model: Any,
    source: Pretrained,
    files: dict[str, list[sentences.Sentence]],
    threshold: float,
    workdir: Workdir,
) -> Results:
    from kgplm_jax.evaluation.fact_check import check

    results: Results = {}
    lines, console = [], Console()
    names = paths.named(list(map(Path, files)))
    for name, (file, parsed) in zip(names, files.items(), strict=True):
        checked = check(model, source, parsed, threshold)
        marked = sum(bool(each.suspects) for each in checked)
        results[name] = {"sentences": len(checked), "marked": marked}
        lines += [{"set": name, **dataclasses.asdict(each)} for each in checked]
        for each in checked[:MOST_SHOWN]:
            console.print(each, soft_wrap=True)
        rest = f" The first {MOST_SHOWN} are shown." if len(checked) > MOST_SHOWN else ""
        console.print(
            literal(f"{file}: {marked} of {len(checked)} sentences are marked.{rest}"), end="\n\n"
        )
    write_lines(workdir.path / "checked.jsonl", lines)
    return results


def _judge(model: Any, source: Pretrained, facts: Facts, seed: int, workdir: Workdir) -> Results:
    from kgplm_jax.evaluation.statements import judge

    judged = judge(model, source, facts, seed)
    write_lines(workdir.path / "statements.jsonl", judged.statements)
    printing.write_skips(workdir, judged.skipped)
    table = printing.numbers_table(["Set"], ["Facts", "AUC at the object", "AUC at any word"])
    for name, scores in judged.results.items():
        aucs = (f"{scores[key]:.1f}" for key in ("auc", "sentence_auc"))
        table.add_row(literal(name), str(scores["facts"]), *aucs)
    Console().print(table, *map(literal, printing.describe_skips(judged.skipped)), sep="\n")
    return judged.results
