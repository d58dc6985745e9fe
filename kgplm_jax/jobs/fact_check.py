"""Fact checking: sentences are marked and repaired; LAMA facts measure how far to trust that."""

import dataclasses
import hashlib
from pathlib import Path
from typing import Any

import msgspec
from rich.console import Console

from data_prep.errors import UserError
from kgplm_jax.config import FactCheck
from kgplm_jax.display import literal
from kgplm_jax.evaluation import sentences, tables
from kgplm_jax.evaluation.facts import Facts, holds_facts, read_facts
from kgplm_jax.pretrained import Pretrained
from kgplm_jax.workdir import Results, Workdir, write_json

MOST_SHOWN = 200  # of a file's sentences; checked.jsonl has them all


def run(config: FactCheck, workdir: Workdir) -> Results:
    if not config.model.name:
        raise UserError("model.name is not set. Add --config.model.name=RUN/export.")
    path, facts_path = config.data.path, config.data.eval_path
    if not path and not facts_path:
        raise UserError("data.path is not set. Add --config.data.path=SENTENCES, or LAMA facts.")
    if path and holds_facts(path):
        if facts_path:
            raise UserError("data.path and data.eval_path both hold facts. Give only one of them.")
        path, facts_path = "", path
    texts = sentences.read_sentences(path) if path else {}
    facts = read_facts(facts_path) if facts_path else None
    source = Pretrained.find(config.model.name)
    sentences.require_discriminator(source)
    parsed = {file: sentences.parse_all(source, lines) for file, lines in texts.items()}

    content = [[list(lines.values()) for lines in texts.values()], facts and facts.fingerprint()]
    with workdir.claim(config, hashlib.sha256(msgspec.json.encode(content)).hexdigest()):
        from kgplm_jax import huggingface
        from kgplm_jax.evaluation.passes import in_float32

        model = in_float32(huggingface.load(source))
        results = _check(model, source, parsed, config.threshold, workdir) if parsed else {}
        results |= _judge(model, source, facts, config.seed, workdir) if facts else {}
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
    stems = [Path(file).stem for file in files]
    for stem, (file, parsed) in zip(stems, files.items(), strict=True):
        checked = check(model, source, parsed, threshold)
        marked = sum(bool(each.suspects) for each in checked)
        name = stem if stems.count(stem) == 1 else file
        results[name] = {"sentences": len(checked), "marked": marked}
        lines += [{"set": name, **dataclasses.asdict(each)} for each in checked]
        for each in checked[:MOST_SHOWN]:
            console.print(each, soft_wrap=True)
        rest = f" The first {MOST_SHOWN} are shown." if len(checked) > MOST_SHOWN else ""
        console.print(
            literal(f"{file}: {marked} of {len(checked)} sentences are marked.{rest}"), end="\n\n"
        )
    tables.write_lines(workdir.path / "checked.jsonl", lines)
    return results


def _judge(model: Any, source: Pretrained, facts: Facts, seed: int, workdir: Workdir) -> Results:
    from kgplm_jax.evaluation.statements import judge

    judged = judge(model, source, facts, seed)
    tables.write_lines(workdir.path / "statements.jsonl", judged.statements)
    tables.write_skips(workdir, judged.skipped)
    table = tables.numbers_table(["Set"], ["Facts", "AUC at the object", "AUC at any word"])
    for name, scores in judged.results.items():
        aucs = (f"{scores[key]:.1f}" for key in ("auc", "sentence_auc"))
        table.add_row(literal(name), str(scores["facts"]), *aucs)
    Console().print(table, *map(literal, tables.describe_skips(judged.skipped)), sep="\n")
    return judged.results
