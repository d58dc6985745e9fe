"""Measures further lessons: five in a row, edited documents, and one more post.

The last starts from the run that `python -m benchmarks.teaching --rows handbook` leaves.
"""

import argparse
import json
import random
import re
import shutil
from pathlib import Path

from benchmarks.teaching.__main__ import train
from benchmarks.teaching.recipes import Recipe
from benchmarks.teaching.scoring import Scorer
from data_prep.common.files import write_json, write_jsonl

MODEL, LESSONS, EDITED = "distilroberta-base", 5, 10


def prose(data):
    """Returns the documents' texts, and each one's questions: those whose names only it has."""
    texts = {x.name: x.read_text("utf-8") for x in sorted((data / "prose/documents").iterdir())}
    questions = {name: [] for name in texts}
    for fact in records(data / "prose/taught.jsonl"):
        own = [k for k, x in texts.items() if fact["sub_label"] in x and fact["obj_label"] in x]
        if len(own) == 1:
            questions[own[0]].append(fact)
    return texts, questions


def records(file):
    return list(map(json.loads, file.read_text("utf-8").splitlines()))


def teach(texts, sets, folder, start, data, scorer, documents=None):
    """Saves {file: text} in `documents`, teaches that, and scores {set: facts}."""
    if not (result := folder / "scores.json").exists():
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        (documents := documents or folder / "documents").mkdir(exist_ok=True)
        for name, text in texts.items():
            (documents / name).write_text(text, "utf-8")
        for name, facts in sets.items():
            write_jsonl(folder / f"{name}.jsonl", facts)
        times = train(Recipe(text="prose"), 0, documents, folder / "run", start, data)
        scores = scorer.scores(folder / "run/export", f"{folder}/*.jsonl")
        write_json(result, scores | times | {"questions": {k: len(x) for k, x in sets.items()}})
    print(folder.name, json.loads(result.read_text()), flush=True)
    return folder / "run/export"


def five(data, out, scorer):
    (texts, questions), start, sets = prose(data), MODEL, {}
    for number in range(LESSONS):
        names = list(texts)[number::LESSONS]
        sets[f"lesson {number + 1}"] = [fact for name in names for fact in questions[name]]
        own = {name: texts[name] for name in names}
        start = teach(own, sets, out / f"lesson {number + 1}", start, data, scorer)


def edited(data, out, scorer):
    """Swaps some answers for those of untaught facts with the same property."""
    (texts, questions), draws = prose(data), random.Random(0)
    everything, others = "\n".join(texts.values()), records(data / "prose/untaught.jsonl")
    others = [each for each in others if each["obj_label"] not in everything]
    changed, sets = {}, {"new value": [], "old value": []}
    for name in sorted(texts, key=lambda name: -len(questions[name]))[:EDITED]:
        text, swaps = texts[name], {}
        subjects = " ".join(fact["sub_label"] for fact in questions[name])
        for fact in questions[name]:
            old, same = fact["obj_label"], [x for x in others if x["property"] == fact["property"]]
            if old not in swaps and same and old not in subjects:
                swaps[old] = (other := draws.choice(same))["obj_label"]
                others = [each for each in others if each["obj_label"] != other["obj_label"]]
                text = re.sub(rf"\b{re.escape(old)}\b", swaps[old], text)
            if old in swaps:
                sets["old value"].append(fact)
                sets["new value"].append(fact | {"obj_label": swaps[old], "aliases": []})
        changed[name] = text
    start = teach(texts, sets, out / "unedited", MODEL, data, scorer)
    teach(changed, sets, out / "edited", start, data, scorer, out / "unedited/documents")


def next_week(data, out, scorer):
    texts = {x.name: x.read_text("utf-8") for x in (data / "handbook/next-week").iterdir()}
    text, untaught = "".join(texts.values()), records(data / "handbook/untaught.jsonl")
    sets = {"earlier": records(data / "handbook/taught.jsonl")}
    sets["new"] = [each for each in untaught if f"[{each['answer']}]" in text]
    teach(texts, sets, out / "next week", out / "runs/handbook-0/export", data, scorer)


PARTS = {"five": five, "edited": edited, "next-week": next_week}


def main():
    parser = argparse.ArgumentParser(prog=f"python -m {__spec__.name}", description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of real data")
    parser.add_argument("--out", type=Path, default=Path("runs/teaching"))
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    flags = parser.parse_args()
    flags.out.mkdir(parents=True, exist_ok=True)
    scorer = Scorer(flags.data, flags.out, MODEL)
    for part in flags.parts:
        PARTS[part](flags.data, flags.out, scorer)


if __name__ == "__main__":
    main()
