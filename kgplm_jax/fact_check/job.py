"""The fact-checking job: marks and repairs sentences or, given facts, measures the accuracy."""

import dataclasses
import hashlib
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

import msgspec

from data_prep.common import paths
from data_prep.common.errors import UserError
from data_prep.facts.fact import Facts
from kgplm_jax import inputs
from kgplm_jax.fact_check import files, sentences
from kgplm_jax.fact_check.checked import Verdict
from kgplm_jax.fact_check.references import References
from kgplm_jax.fact_check.settings import FactCheckSettings
from kgplm_jax.job import Job
from kgplm_jax.reporting.display import literal
from kgplm_jax.reporting.results import Outcome, describe_skips, numbers_table, scores_table
from kgplm_jax.workdir.folder import Results, Workdir

if TYPE_CHECKING:
    from kgplm_jax.fact_check.checker import Checker

CALIBRATION_SET = "labelled, cross-validated"
MOST_SHOWN = 200  # sentences printed per file; checked.jsonl has all of them


class FactCheckJob(Job):
    outputs = "results.json", "skipped.json", "checked.jsonl", "statements.jsonl"
    last_line = "The verdicts are in {folder}"

    def __init__(self, config: FactCheckSettings) -> None:
        path = inputs.required(config, "data.path", "SENTENCES_OR_FACTS")
        facts, rows = files.read(path)
        texts = {
            file: {at: text for at, text in each.items() if text} for file, each in rows.items()
        }
        self.facts, self.empty_rows = facts, {f: len(rows[f]) - len(texts[f]) for f in rows}
        self.config, self.source = config, inputs.model(config)
        if facts and config.data.labelled:
            raise UserError(
                f"{path} holds facts, and data.labelled calibrates the check of sentences. Give "
                "sentences as data.path, or leave data.labelled out."
            )
        labels = files.labels_of(path, rows)
        self.is_false = {file: list(map(labels.get, each)) for file, each in texts.items()}
        self.files = {file: sentences.parse_all(self.source, each) for file, each in texts.items()}
        content: list[Any] = [
            [list(each.values()) for each in texts.values()],
            facts and facts.fingerprint(),
        ]
        self.references = References.read(config, self.source, has_facts=bool(facts))
        content += filter(None, [self.references.fingerprint()])
        self.fingerprint = hashlib.sha256(msgspec.json.encode(content)).hexdigest()

    def run(self, workdir: Workdir) -> Outcome:
        from kgplm_jax.fact_check.checker import Checker
        from kgplm_jax.inference.log_probabilities import language_model

        model = language_model(self.source)
        checker = Checker(model, self.source, self.references)
        return self._measure(checker, self.facts) if self.facts else self._check(checker)

    def _check(self, checker: "Checker") -> Outcome:
        from kgplm_jax.fact_check import calibration

        results: Results = {}
        lines, shown, skipped = [], list[Any](), {}
        names = paths.named(list(map(Path, self.files)))
        for name, (file, parsed) in zip(names, self.files.items(), strict=True):
            checked = checker.check(parsed, self.config.threshold)
            marked = sum(bool(each.suspects) for each in checked)
            verdicts = {x: sum(each.verdict == x for each in checked) for x in get_args(Verdict)}
            results[name] = {"sentences": len(checked), "marked": marked, **verdicts}
            pairs = [x for x in zip(checked, self.is_false[file], strict=True) if x[1] is not None]
            if pairs:
                results[name] |= calibration.scores(
                    [x for x, _ in pairs], [bool(y) for _, y in pairs]
                )
            if counts := +Counter(
                no_text=self.empty_rows[file],
                no_names=sum(each.has_no_names for each in checked),
                no_true_or_false_label=len(checked) - len(pairs) if pairs else 0,
            ):
                skipped[name] = counts
            lines += [{"set": name, **dataclasses.asdict(each)} for each in checked]
            rest = f" The first {MOST_SHOWN} are shown." if len(checked) > MOST_SHOWN else ""
            counts_of = ", ".join(f"{n} {verdict}" for verdict, n in verdicts.items())
            total = f"{file}: {marked} of {len(checked)} sentences are marked; {counts_of}.{rest}"
            shown += [*checked[:MOST_SHOWN], literal(total), ""]
        if checker.calibration:
            results[CALIBRATION_SET] = checker.calibration.cross_validated()
        if checker.calibration or any(
            each.keys() & {"auc", "answered"} for each in results.values()
        ):
            shown += scores_table(results)
        shown += map(literal, describe_skips(skipped))
        return Outcome(results, {"checked.jsonl": lines}, skipped or None, shown)

    def _measure(self, checker: "Checker", facts: Facts) -> Outcome:
        from kgplm_jax.fact_check.statements import judge

        results, statements, skipped = judge(checker, facts, self.config.seed)
        table = numbers_table(["Set"], ["Facts", "AUC at the object", "AUC at any word"])
        for name, scores in results.items():
            aucs = (f"{scores[key]:.1f}" for key in ("auc", "sentence_auc"))
            table.add_row(literal(name), str(scores["facts"]), *aucs)
        shown: list[Any] = [table, *map(literal, describe_skips(skipped))]
        return Outcome(results, {"statements.jsonl": statements}, skipped, shown)
