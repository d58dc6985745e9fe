"""Trains distilroberta-base with the paper's presets on a small Wikipedia, and probes it.

Without --rows it makes every run: the table, then the runs that explain it. That takes about four
hours on one core with bfloat16 instructions. Finished runs are not repeated.
"""

import argparse
from pathlib import Path

from benchmarks.paper import report
from benchmarks.paper.runs import RATES, Bench, Run, all_runs
from data_prep.common.errors import UserError, exit_on_mistake


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.paper", description=__doc__)
    parser.add_argument("data", type=Path, help="small-wikipedia, or the folder that holds it")
    parser.add_argument("--rows", nargs="*", choices=RATES, help="make only these, with one seed")
    parser.add_argument("--out", type=Path, default=Path("runs/paper"))
    parser.add_argument("--model", default="distilroberta-base")
    flags = parser.parse_args(argv)
    with exit_on_mistake():
        data = flags.data if (flags.data / "seen").is_dir() else flags.data / "small-wikipedia"
        if not (data / "text.jsonl").is_file():
            raise UserError(f"{flags.data} has no text.jsonl, with seen/ and unseen/ beside it.")
        bench = Bench(data, flags.out, flags.model)
        runs = all_runs() if flags.rows is None else [Run(row, RATES[row]) for row in flags.rows]
        for run in runs:
            bench.finish(run.start)
            bench.finish(run)
        print(report.write(bench))


if __name__ == "__main__":
    main()
