"""The paper's four tables with the runs added, and a plain table for all other scores."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from kgplm_jax.compare import rows, scores
from kgplm_jax.compare.rows import Row
from kgplm_jax.compare.runs import Run
from kgplm_jax.compare.scores import Score
from kgplm_jax.probing.settings import RankingConfig
from kgplm_jax.reporting import published
from kgplm_jax.reporting.markdown import MarkdownTable

Rows = dict[str, Row]

_PAPER = (
    '"Paper:" marks the figures of He et al. 2020. † They copied it from another paper. '
    "‡ Their re-implementation."
)
_EM_F1 = {"exact_match": "EM", "f1": "F1"}
_BEST = {"best_exact_match": "Best EM", "best_f1": "Best F1"}
_STORED = {
    "stated_gain": "Gain, stated",
    "withheld_gain": "Gain, withheld",
    "points": "Stored",
    "interval": "Interval",
}
_SIZE_TOLERANCE = 0.01  # the public LAMA differs from the paper's by a few facts


def of(runs: Iterable[Run]) -> list[MarkdownTable]:
    papers: dict[str, list[Score]] = defaultdict(list)
    others: dict[tuple[str, str], list[Score]] = defaultdict(list)
    for run in runs:
        for score in scores.of(run):
            if score.table == scores.OTHER:
                others[run.job, str(run.settings.get("data.task", ""))].append(score)
            else:
                papers[score.table].append(score)
    layouts = {
        scores.STORED: _stored,
        scores.LAMA: _lama,
        scores.SINGLE: _single,
        scores.COMBINE: _combine,
        scores.SQUAD2: _squad2,
    }
    tables = [make(rows.group(papers[kind])) for kind, make in layouts.items() if kind in papers]
    return tables + [_other(job, task, rows.group(found)) for (job, task), found in others.items()]


def _stored(ours: Rows) -> MarkdownTable:
    body = [
        [label, *(rows.summary(row, scores.STORED, key) for key in _STORED)]
        for label, row in ours.items()
    ]
    notes = [
        "Stored is the gain on the facts that the corpus states, minus that on the withheld ones. "
        "Its 95% interval reaches that far on each side.",
        *rows.warnings(ours),
    ]
    return MarkdownTable("Stored facts, in points", ["Model", *_STORED.values()], body, notes)


def _lama(ours: Rows) -> MarkdownTable:
    body = [
        [
            name,
            *(rows.summary(row, name, "p_at_1") for row in ours.values()),
            *(figures.get(name, "") for figures in published.LAMA.values()),
        ]
        for name in published.LAMA_FACTS
    ]
    defaults = RankingConfig()
    reranked = dict.fromkeys(
        f"A run of {label} ranks with ranking.{key}={value}, unlike the paper."
        for label, score in _scores(ours)
        for key in defaults.__struct_fields__
        if (value := score.run.settings.get(f"ranking.{key}")) and value != getattr(defaults, key)
    )
    notes = ["A star marks answers of several tokens.", *reranked]
    notes += _notes(ours, published.LAMA_FACTS, "facts")
    header = ["Set", *ours, *(f"Paper: {model}" for model in published.LAMA)]
    return MarkdownTable("LAMA: P@1 (Table 3)", header, body, notes)


def _single(ours: Rows) -> MarkdownTable:
    sets = [*published.SINGLE_SETS, published.AVERAGE]
    sets += ["SQuAD"] * any("SQuAD" in row for row in ours.values())
    columns = [(name, metric) for name in sets for metric in _EM_F1]

    def cell(row: Row, name: str, metric: str) -> str:
        if name == published.AVERAGE:
            return rows.average(row, published.SINGLE_SETS, metric)
        return rows.summary(row, name, metric)

    theirs = {"exact_match": published.SINGLE_EM, "f1": published.SINGLE_F1}
    body = [[label, *(cell(row, *column) for column in columns)] for label, row in ours.items()]
    body += [
        [f"Paper: {model}", *(theirs[key].get(model, {}).get(name, "") for name, key in columns)]
        for model in published.SINGLE_F1
    ]
    notes = [
        "Avg. is over the five sets before it, and needs them all.",
        "Scores are on half of each dev set. The paper split the sets differently.",
        *_notes(ours, published.MRQA_QUESTIONS, "dev questions"),
    ]
    header = ["Model", *(f"{name} {_EM_F1[metric]}" for name, metric in columns)]
    return MarkdownTable("MRQA-single (Tables 5, 7 and 8)", header, body, notes)


def _combine(ours: Rows) -> MarkdownTable:
    notes = [
        "Scores are over all dev questions together.",
        *_notes(ours, {"MRQA": sum(published.MRQA_QUESTIONS.values())}, "dev questions"),
    ]
    return _one_set("MRQA-combine (Table 6)", ours, published.COMBINE, _EM_F1, notes)


def _squad2(ours: Rows) -> MarkdownTable:
    notes = [
        "EM and F1 are at the no-answer threshold 0; Best is at the best threshold on the dev set. "
        "The paper does not say which it reports.",
        *_notes(ours, {"SQuAD 2.0": published.SQUAD2_QUESTIONS}, "dev questions"),
    ]
    return _one_set("SQuAD 2.0 (Table 10)", ours, published.SQUAD2, _EM_F1 | _BEST, notes)


def _one_set(
    title: str, ours: Rows, theirs: published.Figures, metrics: dict[str, str], notes: list[str]
) -> MarkdownTable:
    body = [
        [label, *(rows.summary(row, name, metric) for metric in metrics)]
        for label, row in ours.items()
        for name in row
    ]
    body += [
        [f"Paper: {model}", *(figures.get(metric, "") for metric in metrics)]
        for model, figures in theirs.items()
    ]
    return MarkdownTable(title, ["Model", *metrics.values()], body, notes)


def _other(job: str, task: str, ours: Rows) -> MarkdownTable:
    theirs = published.GPT.get(scores.plain(task), {}) if job.startswith("gpt_") else {}
    metrics = list(dict.fromkeys([*(key for _, s in _scores(ours) for key in s.metrics), *theirs]))
    metrics = [key for key in metrics if not key.endswith(("_low", "_high"))]
    body = [
        [
            label,
            name,
            *(rows.summary(row, name, key) + rows.interval(row, name, key) for key in metrics),
        ]
        for label, row in ours.items()
        for name in row
    ]
    notes = rows.warnings(ours)
    if theirs:
        body.append(["Paper: GPT, fine-tuned", "test", *(theirs.get(key, "") for key in metrics)])
        notes.append('"Paper:" marks the figure of Radford et al. 2018.')
    if (probe := published.PROBES.get(job)) and any(probe.set in row for row in ours.values()):
        body += [
            [f"Paper: {model}", probe.set, *(figures.get(key, "") for key in metrics)]
            for model, figures in probe.figures.items()
        ]
        notes.append(f'"Paper:" marks the figures of {probe.paper}, over the whole set.')
    if any(
        score.run.settings.get("score", "statement") != "statement" for _, score in _scores(ours)
    ):
        notes.append(
            "A run ranks by a cheaper score than score=statement, which BEAR's paper uses."
        )
    if any(
        rows.interval(row, name, key) for row in ours.values() for name in row for key in metrics
    ):
        notes.append("Brackets hold 95% intervals.")
    title = f"Scores of {job}" + (f" on {task}" if task else "")
    return MarkdownTable(title, ["Model", "Set", *metrics], body, notes, labels=2)


def _notes(ours: Rows, sizes: dict[str, int], unit: str) -> list[str]:
    unlike = dict.fromkeys(
        f"A run of {label} has {score.size:,} {unit} in {score.set}, where the paper has "
        f"{sizes[score.set]:,}: the figures do not compare."
        for label, score in _scores(ours)
        if score.size is not None and abs(score.size / sizes[score.set] - 1) > _SIZE_TOLERANCE
    )
    return [*unlike, *rows.warnings(ours), _PAPER]


def _scores(ours: Rows) -> Iterator[tuple[str, Score]]:
    for label, row in ours.items():
        for cell in row.values():
            for score in cell:
                yield label, score
