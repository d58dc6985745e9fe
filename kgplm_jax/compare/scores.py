"""Decides in which table each score of a run belongs."""

import re
from dataclasses import dataclass

from kgplm_jax.compare.runs import Run
from kgplm_jax.reporting import published, stored

LAMA, SINGLE, COMBINE, SQUAD2, OTHER = "lama", "single", "combine", "squad2", "other"
STORED = stored.SET

_COUNTS = ("facts", "questions", "examples")
_SUMMARIES = ("mean", "pooled")
_HALVES = ("/selection", "/whole")


@dataclass(frozen=True)
class Score:
    """The metrics of one run on one set."""

    run: Run
    table: str
    set: str  # the paper's name for the set, if it is in one of the paper's tables
    metrics: dict[str, float]
    size: float | None  # the number of examples in the whole set


def of(run: Run) -> list[Score]:
    halved = run.settings.get("select") == "half"
    sets = [name for name in run.results if not (halved and name.endswith(_HALVES))]
    places = _places(run, sets) | {STORED: (STORED, STORED)}
    scores = []
    for name in sets:
        whole = run.results.get(f"{name}/whole", {}) if halved else run.results[name]
        size = next((whole[key] for key in _COUNTS if key in whole), None)
        scores.append(Score(run, *places.get(name, (OTHER, name)), run.results[name], size))
    return scores


def plain(name: str) -> str:
    return re.sub(r"[^a-z0-9]", "", name.lower())


def _places(run: Run, sets: list[str]) -> dict[str, tuple[str, str]]:
    if run.job == "lama":
        return {name: (LAMA, name) for name in sets if name in published.LAMA_FACTS}
    if run.job != "qa":
        return {}
    files = [name for name in sets if name not in _SUMMARIES]
    unanswerable = [name for name in files if "best_f1" in run.results[name]]
    # Of two sets that look alike, such as NewsQA and NewsQA-sample, the shorter name wins.
    answerable = sorted((name for name in files if name not in unanswerable), key=len, reverse=True)
    mrqa = {theirs: name for name in answerable if (theirs := _mrqa_set(name))}
    select = run.settings.get("select")
    if select == "half":
        return {name: (SINGLE, theirs) for theirs, name in mrqa.items()}
    if select == "whole" and "pooled" in sets and len(mrqa) == len(files):
        return {"pooled": (COMBINE, "MRQA")}
    if len(unanswerable) > 1:
        unanswerable = [name for name in unanswerable if re.search("squad|v20", plain(name))]
    return {min(unanswerable, key=len): (SQUAD2, "SQuAD 2.0")} if unanswerable else {}


def _mrqa_set(name: str) -> str | None:
    normalized = plain(re.sub(r"(?i)natural.?questions|^nq(?![a-z])", "naturalqa", name))
    return next((each for each in published.MRQA_QUESTIONS if plain(each) in normalized), None)
