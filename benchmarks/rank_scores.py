"""Ranks random facts of BEAR with each score: accuracy, and agreement with the full score.

Each fact is asked in one of its templates. Scores are kept in --out, so a run can be extended.
"""

import argparse
import json
import random
import time
import typing
from pathlib import Path

import numpy as np
from scipy.stats import spearmanr

from kgplm_jax.huggingface.pretrained import Pretrained
from kgplm_jax.inference.log_probabilities import language_model
from kgplm_jax.inference.statements import Score
from kgplm_jax.ranking import files
from kgplm_jax.ranking.rank import RankProbe
from kgplm_jax.reporting.changes import Estimate

SCORES = typing.get_args(Score)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.rank_scores", description=__doc__)
    parser.add_argument("data", type=Path, help="BEAR's folder")
    parser.add_argument("--model", default="roberta-base")
    parser.add_argument("--facts", type=int, default=120)
    parser.add_argument("--out", type=Path, default=Path("rank_scores.jsonl"))
    flags = parser.parse_args()
    source, questions = Pretrained.find(flags.model), files.read_questions(flags.data, None, False)
    ((name, facts),) = questions.sets.items()
    probes = {score: RankProbe(questions, source, score) for score in SCORES}
    model, order = language_model(source), random.Random(0).sample(facts, len(facts))
    flags.out.touch()
    lines = list(map(json.loads, flags.out.read_text().splitlines()))
    for number in range(len(lines), flags.facts):
        fact, line = order[number], {}
        for score, probe in probes.items():
            start = time.process_time()
            (line[score],) = probe.scores(model, [(name, fact, number % len(fact.gaps))])
            line[f"{score} seconds"] = time.process_time() - start
        lines.append(line)
        with flags.out.open("a") as file:
            print(json.dumps(line), file=file)

    pairs = list(zip(order, lines, strict=False))
    print(f"{len(lines)} facts; chance {np.mean([100 / len(f.answers) for f, _ in pairs]):.1f}")
    for score in SCORES:
        right = Estimate.of_shares([np.argmax(x[score]) in fact.true for fact, x in pairs])
        same = np.mean([np.argmax(x[score]) == np.argmax(x["statement"]) for x in lines])
        rho = np.nanmean([spearmanr(x[score], x["statement"]).statistic for x in lines])
        full, own = (sum(x[f"{each} seconds"] for x in lines) for each in ("statement", score))
        print(
            f"{score}: accuracy {right.value:.1f} ({right.low:.1f} to {right.high:.1f}), the same "
            f"first answer in {same:.0%}, Spearman {rho:.2f}, {full / own:.1f} times as fast"
        )


if __name__ == "__main__":
    main()
