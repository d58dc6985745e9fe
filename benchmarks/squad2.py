"""A published model on all of SQuAD 2.0's dev set, through the `answer` preset."""

import argparse
import sys

import kgplm_jax

MODEL = "deepset/roberta-base-squad2"
PUBLISHED = {"exact_match": 79.87, "f1": 82.91}  # on its model card
TOLERANCE = 0.3


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.squad2", description=__doc__)
    parser.add_argument("data", help="dev-v2.0.json")
    parser.add_argument("--workdir", default="runs/squad2-benchmark")
    flags = parser.parse_args()
    settings = {"model.name": MODEL, "data.path": flags.data}
    (scores,) = kgplm_jax.run("answer", flags.workdir, settings).values()
    for metric, published in PUBLISHED.items():
        print(f"{metric}: {scores[metric]:.2f}, published {published}")
    sys.exit(any(abs(scores[metric] - value) > TOLERANCE for metric, value in PUBLISHED.items()))


if __name__ == "__main__":
    main()
