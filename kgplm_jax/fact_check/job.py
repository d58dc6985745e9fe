"""The fact-checking job: marks and repairs sentences or, given facts, measures the accuracy."""

import dataclasses
import hashlib
from pathlib import Path
from typing import Any

import msgspec

from data_prep.common import paths
from kgplm_jax import inputs
from kgplm_jax.fact_check import files, sentences
from kgplm_jax.fact_check.settings import FactCheckSettings
from kgplm_jax.job import Job
from kgplm_jax.probing.facts import Facts
from kgplm_jax.reporting.display import literal
from kgplm_jax.reporting.results import Outcome, describe_skips, numbers_table
from kgplm_jax.workdir.folder import Results, Workdir

MOST_SHOWN = 200  # sentences printed per file; checked.jsonl has all of them


class FactCheckJob(Job):
    last_line = "A score is the model's suspicion, not the truth. The JSON is in {folder}"

    def __init__(self, config: FactCheckSettings) -> None:
        path = inputs.required(config, "data.path", "SENTENCES_OR_FACTS")
        facts, rows = files.read(path)
        texts = {
            file: {at: text for at, text in each.items() if text} for file, each in rows.items()
        }
        self.facts, self.empty_rows = facts, {f: len(rows[f]) - len(texts[f]) for f in rows}
        self.config, self.source = config, inputs.model(config)
        sentences.require_discriminator(self.source)
        self.files = {file: sentences.parse_all(self.source, each) for file, each in texts.items()}
        content = [[list(each.values()) for each in texts.values()], facts and facts.fingerprint()]
        self.fingerprint = hashlib.sha256(msgspec.json.encode(content)).hexdigest()

    def run(self, workdir: Workdir) -> Outcome:
        from kgplm_jax.huggingface import weights
        from kgplm_jax.inference.batching import in_float32

        model = in_float32(weights.load(self.source))
        return self._measure(model, self.facts) if self.facts else self._check(model)

    def _check(self, model: Any) -> Outcome:
        from kgplm_jax.fact_check.checking import check

        results: Results = {}
        lines, shown, skipped = [], list[Any](), {}
        names = paths.named(list(map(Path, self.files)))
        for name, (file, parsed) in zip(names, self.files.items(), strict=True):
            checked = check(model, self.source, parsed, self.config.threshold)
            marked = sum(bool(each.suspects) for each in checked)
            results[name] = {"sentences": len(checked), "marked": marked}
            if empty := self.empty_rows[file]:
                skipped[name] = {"no_text": empty}
            lines += [{"set": name, **dataclasses.asdict(each)} for each in checked]
            rest = f" The first {MOST_SHOWN} are shown." if len(checked) > MOST_SHOWN else ""
            total = f"{file}: {marked} of {len(checked)} sentences are marked.{rest}"
            shown += [*checked[:MOST_SHOWN], literal(total), ""]
        shown += map(literal, describe_skips(skipped))
        return Outcome(results, {"checked.jsonl": lines}, skipped or None, shown)

    def _measure(self, model: Any, facts: Facts) -> Outcome:
        from kgplm_jax.fact_check.statements import judge

        results, statements, skipped = judge(model, self.source, facts, self.config.seed)
        table = numbers_table(["Set"], ["Facts", "AUC at the object", "AUC at any word"])
        for name, scores in results.items():
            aucs = (f"{scores[key]:.1f}" for key in ("auc", "sentence_auc"))
            table.add_row(literal(name), str(scores["facts"]), *aucs)
        shown: list[Any] = [table, *map(literal, describe_skips(skipped))]
        return Outcome(results, {"statements.jsonl": statements}, skipped, shown)
