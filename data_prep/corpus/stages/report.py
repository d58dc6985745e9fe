"""Computes the statistics in report.json, and formats them as a table."""

from collections import Counter
from pathlib import Path
from typing import Any

from data_prep import corpus
from data_prep.common.errors import listed
from data_prep.common.plain_text import printable
from data_prep.corpus.stages.counts import Counts
from data_prep.corpus.stages.shards import Written
from data_prep.corpus.stages.tokenize import Summary

_SHOWN = 10


def make(
    summaries: list[Summary],
    written: list[Written],
    counts: Counts,
    skipped: Counter[str],
    length: int,
) -> dict[str, Any]:
    totals = sum((shard.counts for shard in written), Counter())
    sources = sum((shard.sources for shard in written), Counter())
    skipped = skipped + Counter(no_text=sum(int((each.sizes == 0).sum()) for each in summaries))
    emptied = sum(each.withheld.counts["articles"] for each in summaries if each.withheld)
    skipped = skipped + Counter(withheld=emptied) - Counter(no_text=emptied)
    # What remains in `skipped` counts pages, so that it adds up with `articles`.
    truncated = skipped.pop("truncated_file", 0)
    dropped = sum((summary.dropped for summary in summaries), Counter())
    articles, tokens, spans = totals["articles"], totals["tokens"], max(sources.total(), 1)

    def by_split(what: str) -> dict[str, int]:
        return {s: sum(w.counts[what] for w in written if w.split == s) for s in corpus.SPLITS}

    def row(name: str) -> dict[str, Any]:
        by_chunk = [summary.steps[name] for summary in summaries]
        count = sum(step.spans for step in by_chunk)
        return {
            "articles": articles,
            "spans": count,
            "mean": round(count / articles, 2),
            "max": max(step.most for step in by_chunk),
            "span_token_share": round(sum(step.tokens for step in by_chunk) / tokens, 4),
        }

    steps = {name: row(name) for name in summaries[0].steps}
    return {
        "articles": articles,
        "tokens": tokens,
        "spans": dict(sorted(sources.items())),
        "steps": steps,
        "skipped": dict(sorted(skipped.items())),
        "dropped_spans": dict(sorted(dropped.items())),
        "truncated_files": truncated,
        "rows": by_split("rows"),
        "articles_by_split": by_split("articles"),
        "entities": counts.entities,
        "replacement_names": counts.names,
        "real_token_share": round(tokens / (totals["rows"] * length), 4),
        "span_token_share": [*steps.values()][-1]["span_token_share"],
        "typed_span_share": round(totals["typed"] / spans, 4),
        "replaceable_span_share": round(totals["replaceable"] / spans, 4),
    }


def describe(report: dict[str, Any]) -> str:
    """Formats the report like the paper's Table 9."""
    lines = [
        f"{report['articles']:,} articles, {report['tokens']:,} tokens "
        f"({report['real_token_share']:.1%} of the rows' room)",
        f"  {'step':<10} {'articles':>10} {'spans':>12} {'mean':>7} {'max':>7} {'of tokens':>10}",
    ]
    for index, (name, step) in enumerate(report["steps"].items()):
        label = "+ " * (index > 0) + name.replace("_", "-")
        lines.append(
            f"  {label:<10} {step['articles']:>10,} {step['spans']:>12,} {step['mean']:>7.1f} "
            f"{step['max']:>7,} {step['span_token_share']:>10.1%}"
        )
    lines.append(
        f"  {report['typed_span_share']:.1%} of the spans are typed, "
        f"and {report['replaceable_span_share']:.1%} can be replaced"
    )
    keys = "spans", "rows", "files", "skipped", "dropped_spans", "dropped_sentences"
    return "\n".join(map(printable, lines + describe_reading(report, *keys)))


def describe_reading(report: dict[str, Any], *keys: str) -> list[str]:
    """Returns a line for the counts under each of `keys`, and for what else was read or not."""
    lines = []
    for key in keys:
        if counts := ", ".join(f"{n:,} {name}" for name, n in report.get(key, {}).items()):
            lines.append(f"  {key}: {counts}".replace("_", " "))
    if templates := [*report.get("unknown_templates", {}).items()][:_SHOWN]:
        counts = ", ".join(f"{listed([name])} ({n:,})" for name, n in templates)
        lines.append(f"  commonest unknown templates: {counts}")
    if withheld := report.get("withheld"):
        lines.append(
            "  withheld: {sentences:,} sentences, or {text_share:.1%} of the text, "
            "for {subjects:,} subjects".format(**withheld)
        )
        lines.append(
            "  to compare: {stated_facts:,} stated facts, and {withheld_facts:,} withheld "
            "ones".format(**withheld)
        )
    if report.get("truncated_files"):
        lines.append(f"  files that were cut short: {report['truncated_files']}")
    if set(report.get("text_columns", ())) - {"text"}:
        lines.append(f"  text was read from: {listed(list(report['text_columns']))}")
    if (names := report.get("names")) and names["listed"]:
        line = f"  names: {names['found']:,} of {names['listed']:,} found"
        if missing := names["never_found"]:
            line += f"; never found: {listed(missing[:_SHOWN], _SHOWN)}"
            line += f" and {names['listed'] - names['found'] - _SHOWN:,} more" * (
                len(missing) > _SHOWN
            )
        lines.append(line)
        if counts := ", ".join(f"{n:,} {reason}" for reason, n in names["skipped"].items()):
            lines.append(f"  skipped rows of names: {counts}".replace("_", " "))
    return lines


def warnings(report: dict[str, Any], of_spans: bool = True) -> list[str]:
    """Returns a line for each reason to skip files, and one if the corpus has no spans."""
    files: dict[tuple[str, str], list[str]] = {}
    for each in report.get("skipped_files", ()):
        files.setdefault((each["reason"], each["cure"]), []).append(Path(each["file"]).name)
    found = [
        f"skipped {len(names):,} file{'s' * (len(names) > 1)} ({reason}): {listed(names)}; {cure}"
        for (reason, cure), names in files.items()
    ]
    if left_out := report.get("left_out"):
        reasons = sum(map(Counter, left_out.values()), Counter[str]())
        counts = ", ".join(f"{n:,} {reason.replace('_', ' ')}" for reason, n in reasons.items())
        found.append(
            f"left out sentences that may have lost their meaning ({counts}) in "
            f"{listed([Path(file).name for file in left_out])}; kgplm read shows them"
        )
    if (withheld := report.get("withheld")) and not (
        withheld["stated_facts"] and withheld["withheld_facts"]
    ):
        found.append(
            "in one half, no sentence has a fact's subject and object, so a run has nothing to "
            "compare; give facts that the text states, spelt as it spells them"
        )
    if of_spans and not report["spans"]:
        if "names" not in report:
            cure = "check the dump, and the --no- flags"
        elif report["names"]["listed"]:
            cure = "check the spelling of the names, or add --ignore-case or --auto-spans"
        else:
            is_auto = "auto" in report["steps"]
            cure = (
                "check --language, or give --names"
                if is_auto
                else "give --names or spans, or add --auto-spans"
            )
        found.append(f"the corpus has no spans; {cure}")
    return [f"warning: {line}" for line in found]
