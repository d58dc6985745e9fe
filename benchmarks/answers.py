"""Measures `ask` on documents beside BM25 with the same reader, and the verdicts on claims.

The settings were tuned on every second line of `docs-site`, from the first. The rest is reported.
"""

import argparse
import json
import random
import re
import time
from pathlib import Path
from statistics import fmean, median

from benchmarks.commands import kgplm
from data_prep.facts.false_answers import pick
from data_prep.facts.files import read_facts
from kgplm_jax import process
from kgplm_jax.asking import questions, reader_model
from kgplm_jax.asking.asker import Asker
from kgplm_jax.asking.index import Documents, Index
from kgplm_jax.asking.questions import Question, plain
from kgplm_jax.classification.pairs import PairClassifier
from kgplm_jax.fact_check import evidence
from kgplm_jax.fact_check.settings import FactCheckSettings

SETTINGS = FactCheckSettings()
SAMPLE = 40  # of `prose`'s facts


def share(values):
    values = list(values)
    return f"{sum(values)} of {len(values)} ({100 * fmean(values):.0f}%)" if values else "none"


def lines(file, half):
    rows = list(map(json.loads, file.read_text("utf-8").splitlines()))
    return rows if half is None else rows[half::2]


def questions_of(folder, half):
    """Returns dicts with `question`, `kind`, `answers` and maybe `evidence`."""
    if (folder / "questions.jsonl").exists():
        return lines(folder / "questions.jsonl", half)
    column = "question" * ("question" in lines(folder / "taught.jsonl", None)[0])
    taught = questions.read(str(folder / "taught.jsonl"), column)["taught"]
    untaught = questions.read(str(folder / "untaught.jsonl"))["untaught"]
    return [
        {"question": each.text, "kind": kind, "answers": each.answers}
        for kind, own, count in (("fact", taught, SAMPLE), ("none", untaught, SAMPLE // 2))
        for each in random.Random(0).sample(own, min(count, len(own)))
    ]


def claims_of(folder, half):
    """Returns pairs of a claim and its right verdict."""
    if (folder / "claims.jsonl").exists():
        rows = lines(folder / "claims.jsonl", half)
        return [(each["text"], each.get("verdict") or each["label"]) for each in rows]
    sets, draws = read_facts(f"{folder}/*taught.jsonl").sets, random.Random(0)
    false = dict(pick(sets["taught"], 1, 0, lambda fact: len(fact.object.split())))
    taught, untaught = (draws.sample(sets[x], SAMPLE // 4) for x in ("taught", "untaught"))
    found = [(fact.statement, "true") for fact in taught]
    found += [(x._replace(object=false[x][0]).statement, "false") for x in taught if false[x]]
    return found + [(fact.statement, "unknown") for fact in untaught]


def baseline(folder, asked, reader):
    """BM25 with a stemmer over paragraphs, and the reader's surest answer in the best three."""
    import bm25s
    import Stemmer

    files = (file.read_text("utf-8") for file in sorted(folder.rglob("*.md")))
    texts = [" ".join(x.split()) for text in files for x in re.split(r"\n\s*\n", text) if x.strip()]
    options = {"stemmer": Stemmer.Stemmer("english"), "show_progress": False}
    finder = bm25s.BM25()
    finder.index(bm25s.tokenize(texts, **options), show_progress=False)
    for question in asked:
        (best,), _ = finder.retrieve(bm25s.tokenize(question, **options), k=3, show_progress=False)
        found = reader.answers([(question, texts[number]) for number in best])
        yield min(found, key=lambda each: each.no_answer_margin).answer(may_abstain=True)


def is_right(text, row):
    """The answer has a right one, and at most four more words."""
    own = f" {plain(text)} "
    answers = (f" {plain(each)} " for each in row["answers"])
    return any(each in own and own.count(" ") - each.count(" ") <= 4 for each in answers)


def answers(folder, index, asker, half):
    rows, seconds = questions_of(folder, half), []
    for row in rows:
        start = time.perf_counter()
        (row["found"],) = asker.answers(index, [Question(row["question"])])
        seconds.append(time.perf_counter() - start)
    facts = [each for each in rows if each["kind"] == "fact"]
    asked = [Question(each["question"]).plainly for each in facts]
    theirs = baseline(folder / "documents", asked, asker.reader)
    return {
        "facts": share(is_right(each["found"].text, each) for each in facts),
        "facts by BM25 and the reader": share(map(is_right, theirs, facts)),
        "right where sure": share(is_right(x["found"].text, x) for x in facts if x["found"].sure),
        "others with their evidence in three passages": share(
            any(plain(row["evidence"]) in plain(x.text) for x in row["found"].passages[:3])
            for row in rows
            if row["kind"] not in ("fact", "none")
        ),
        "unanswerable, but sure": share(x["found"].sure for x in rows if x["kind"] == "none"),
        "median seconds": round(median(seconds), 2),
    }


def verdicts(folder, index, asker, half):
    claims, right = zip(*claims_of(folder, half), strict=True)
    entailment = PairClassifier(reader_model.entailment(SETTINGS.reader.entailment))
    pairs = zip(claims, asker.ranked(index, claims), strict=True)
    found = [evidence.judge(*each, entailment, SETTINGS.confidence).verdict for each in pairs]
    both = list(zip(found, right, strict=True))
    return {
        "true claims with a verdict": share(x != "unknown" for x, y in both if y == "true"),
        "false claims with a verdict": share(x != "unknown" for x, y in both if y == "false"),
        "other claims with a verdict": share(x != "unknown" for x, y in both if y == "unknown"),
        "verdicts that are right": share(x == y for x, y in both if x != "unknown"),
    }


def command(folder, index, asker, half):
    index.search("cached", 1)
    seconds = []
    for row in questions_of(folder, half)[:2]:
        start = time.perf_counter()
        kgplm("ask", folder / "documents", row["question"])
        seconds.append(round(time.perf_counter() - start, 1))
    return {"seconds of two commands": seconds}


def main():
    parts = {each.__name__: each for each in (answers, verdicts, command)}
    parser = argparse.ArgumentParser(prog="python -m benchmarks.answers", description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of real data")
    parser.add_argument("--texts", nargs="+", default=["docs-site", "handbook", "prose"])
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)
    parser.add_argument("--tuning", action="store_true", help="use the other half of docs-site")
    flags, asker = parser.parse_args(), Asker(SETTINGS.reader)
    for text in flags.texts:
        folder, half = flags.data / text, int(not flags.tuning) if text == "docs-site" else None
        index = Index(Documents(str(folder / "documents")))
        for part in flags.parts:
            for name, value in parts[part](folder, index, asker, half).items():
                print(f"{text}, {name}: {value}", flush=True)


if __name__ == "__main__":
    process.tune()
    main()
