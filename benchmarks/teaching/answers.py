"""Measures answers with a source beside BM25 and the same reader alone, and the verdicts on claims.

It uses the runs that `python -m benchmarks.teaching --rows prose handbook BC5CDR` leaves.
"""

import argparse
import json
import random
import time
from pathlib import Path
from statistics import fmean, median

import kgplm_jax
from benchmarks.teaching.texts import TEXTS
from data_prep.facts.false_answers import pick
from data_prep.facts.files import read_facts
from kgplm_jax.asking import questions
from kgplm_jax.asking.index import Index
from kgplm_jax.asking.settings import ReaderConfig

RUNS = {"handbook": "handbook-0", "prose": "prose-0", "bc5cdr": "BC5CDR-0"}
FACTS = 50  # at most, of each kind


def percent(values):
    return f"{100 * fmean(values):.0f}" if (values := list(values)) else "-"


def reader_alone(asked, run):
    """The usual code in `transformers`: the best span of BM25's three best passages."""
    import torch
    from transformers import AutoModelForQuestionAnswering, AutoTokenizer

    name, index = ReaderConfig().name, Index.read(str(run))
    words, model = (
        AutoTokenizer.from_pretrained(name),
        AutoModelForQuestionAnswering.from_pretrained(name),
    )
    for question in asked:
        found = [(-torch.inf, "")]
        for passage in index.search(question.text, 3):
            inputs = words(question.plainly, passage.text, return_tensors="pt")
            with torch.no_grad():
                logits = model(**inputs)
            inside = torch.tensor([each == 1 for each in inputs.sequence_ids()])
            starts, ends = (x[0].log_softmax(0).where(inside, -torch.inf) for x in logits[:2])
            scores = (starts[:, None] + ends).exp().triu().tril(14)
            first, last = divmod(int(scores.argmax()), len(ends))
            found.append((scores.max(), words.decode(inputs.input_ids[0, first : last + 1])))
        yield max(found)[1]


def answers(model, run, pattern, text):
    sets = questions.read(pattern)
    if text == "handbook":
        sets["taught"] = questions.read(pattern.split("*")[0] + "taught.jsonl", "question")[
            "taught"
        ]
    taught, untaught = sets["taught"], sets["untaught"][: len(sets["taught"]) // 2]
    found, seconds = [], []
    for each in taught + untaught:
        start = time.perf_counter()
        found.append((each, model.ask(each.text, run)))
        seconds.append(time.perf_counter() - start)
    alone = zip(taught, reader_alone(taught, run), strict=True)
    return {
        "right": percent(x.is_answered_by(answer.text) for x, answer in found[: len(taught)]),
        "reader alone": percent(x.is_answered_by(text) for x, text in alone),
        "sure of taught": percent(answer.sure for _, answer in found[: len(taught)]),
        "sure of untaught": percent(answer.sure for _, answer in found[len(taught) :]),
        "right where sure": percent(x.is_answered_by(y.text) for x, y in found if y.sure),
        "mean probability, and share right": [
            percent(answer.probability for _, answer in found),
            percent(x.is_answered_by(answer.text) for x, answer in found),
        ],
        "seconds: first, median": [round(seconds[0], 1), round(median(seconds), 2)],
    }


def claims(pattern, text):
    """Returns (claim, is true) for taught facts, and true claims that no document states."""
    sets = read_facts(pattern).sets
    taught, untaught = (
        random.Random(0).sample(sets[x], min(FACTS, len(sets[x]))) for x in ("taught", "untaught")
    )
    if text == "handbook":
        lines = Path(pattern.split("*")[0], "claims.jsonl").read_text("utf-8").splitlines()
        pairs = [(each["text"], each["label"] == "true") for each in map(json.loads, lines)]
    else:
        false = dict(pick(sets["taught"], 1, 0, lambda fact: len(fact.object.split())))
        pairs = [(fact.statement, True) for fact in taught]
        pairs += [(x._replace(object=false[x][0]).statement, False) for x in taught]
    return pairs, [fact.statement for fact in untaught]


def verdicts(model, corpus, pattern, text):
    taught, untaught = claims(pattern, text)
    found = [(model.check(claim, corpus=corpus).verdict, str(x).lower()) for claim, x in taught]
    others = [model.check(claim, corpus=corpus).verdict for claim in untaught]
    return {
        "given": percent(verdict != "unknown" for verdict, _ in found),
        "right": percent(verdict == true for verdict, true in found if verdict != "unknown"),
        "untaught: unknown, false": [percent(x == y for x in others) for y in ("unknown", "false")],
    }


def plain_model(data, name):
    """Claims about T-REx's facts, for a model that was never taught."""
    facts, model = read_facts(data / "lama/TREx").distinct(), kgplm_jax.load(name)
    pairs = list(pick(random.Random(0).sample(facts, 60 * FACTS), 1, 0))
    pairs = random.Random(0).sample([each for each in pairs if each[1]], 10 * FACTS)
    found = [(model.check(fact.statement).verdict, "true") for fact, _ in pairs]
    found += [(model.check(x._replace(object=y[0]).statement).verdict, "false") for x, y in pairs]
    given = [verdict == true for verdict, true in found if verdict != "unknown"]
    return {
        "given": round(100 * len(given) / len(found)),
        "right": percent(given),
        "of": len(given),
    }


def main():
    parser = argparse.ArgumentParser(prog=f"python -m {__spec__.name}", description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of real data")
    parser.add_argument("--out", type=Path, default=Path("runs/teaching"))
    parser.add_argument("--texts", nargs="*", choices=RUNS, default=RUNS)
    parser.add_argument("--parts", nargs="+", default=["answers", "documents", "memory", "plain"])
    flags = parser.parse_args()
    if "plain" in flags.parts:
        print(
            "distilroberta-base, T-REx", plain_model(flags.data, "distilroberta-base"), flush=True
        )
    for text in flags.texts:
        run, (_, pattern) = flags.out / "runs" / RUNS[text], TEXTS[text](flags.data, flags.out)
        model = kgplm_jax.load(run / "export")
        if "answers" in flags.parts:
            print(text, "answers", answers(model, run, pattern, text), flush=True)
        for part, corpus in ("documents", run), ("memory", ""):
            if part in flags.parts:
                print(
                    text, "verdicts from", part, verdicts(model, corpus, pattern, text), flush=True
                )


if __name__ == "__main__":
    main()
