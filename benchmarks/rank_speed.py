"""Ranking beside lm-pub-quiz on random prompts of BEAR: the largest difference, and the speed.

The two take turns, so that other load on the machine hits both alike. Neither side's first prompt
is timed: a full run takes hours, and compiling takes seconds.
"""

import argparse
import json
from pathlib import Path

import numpy as np

from benchmarks.turns import Clock
from kgplm_jax import process
from kgplm_jax.huggingface.pretrained import Pretrained
from kgplm_jax.inference.log_probabilities import language_model
from kgplm_jax.ranking import bear, files
from kgplm_jax.ranking.rank import RankProbe
from tests.reference import pub_quiz

TURNS = 3


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.rank_speed", description=__doc__)
    parser.add_argument("data", type=Path, help="BEAR's folder")
    parser.add_argument("--model", default="roberta-base")
    parser.add_argument("--facts", type=int, default=9, help="each is asked in one template")
    parser.add_argument("--batch-sizes", type=int, nargs="+", default=[32], help="lm-pub-quiz's")
    flags = parser.parse_args()
    source = Pretrained.find(flags.model, kind=None)
    questions = files.read_questions(flags.data, None, False).sampled(flags.facts, 0)
    ((name, facts),) = questions.sets.items()
    prompts = [(name, fact, n % len(fact.gaps)) for n, fact in enumerate(facts)]
    relations = json.loads((flags.data / bear.METADATA).read_text("utf-8"))
    probe, model = RankProbe(questions, source, "statement"), language_model(source)
    evaluator = pub_quiz.evaluator(flags.model)

    def theirs(turn, batch_size):
        templates = (relations[fact.relation]["templates"][n] for _, fact, n in turn)
        return [
            pub_quiz.scores(evaluator, template, fact.subject, fact.answers, batch_size)
            for template, (_, fact, _) in zip(templates, turn, strict=True)
        ]

    shortest = [min(prompts, key=lambda prompt: len(prompt[1].answers))]
    probe.scores(model, shortest), theirs(shortest, 32)
    timed, difference = Clock(), 0.0
    size = -(-len(prompts) // TURNS)
    for turn in (prompts[start : start + size] for start in range(0, len(prompts), size)):
        ours = np.concatenate(timed("ours", probe.scores, model, turn))
        for batch in flags.batch_sizes:
            other = np.concatenate(timed(f"lm-pub-quiz at batch size {batch}", theirs, turn, batch))
            difference = max(difference, np.abs(ours - other).max())
    statements = sum(len(fact.answers) for fact in facts)
    print(f"{flags.model}, {statements} statements: {timed}")
    print(f"The largest difference between scores is {difference:.1e}\n{timed.verdict()}")


if __name__ == "__main__":
    process.keep_freed_memory()  # as the command does
    main()
