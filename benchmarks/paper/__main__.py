"""Trains the paper's presets on Wikipedia sentences, and probes facts that they state and lack.

An accelerator trains roberta-base on larger-wikipedia. A CPU makes the table in miniature, with
distilroberta-base and small-wikipedia: about three hours on one core with bfloat16 instructions.
Finished runs are not repeated.
"""

import argparse
import subprocess
import sys
from pathlib import Path

from benchmarks.paper import report
from benchmarks.paper.runs import SCALES, START, Bench, Run
from data_prep.common.errors import UserError, exit_on_mistake


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.paper", description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of real data")
    parser.add_argument("--scale", choices=SCALES, help="default: by the device")
    parser.add_argument(
        "--rows", nargs="*", metavar="PRESET", help="make only these, with one seed"
    )
    parser.add_argument("--out", type=Path, default=Path("runs/paper"))
    parser.add_argument("--model", help="default: the scale's")
    flags = parser.parse_args(argv)
    with exit_on_mistake():
        scale = SCALES[flags.scale or ("base" if _has_accelerator() else "miniature")]
        data = flags.data if (flags.data / "seen").is_dir() else flags.data / scale.folder
        if not (data / "seen").is_dir():
            raise UserError(f"{flags.data} has no {scale.folder} with seen/ and unseen/ in it.")
        bench = Bench(data, flags.out, scale._replace(model=flags.model or scale.model))
        for run in Run(START), *scale.runs:
            if flags.rows is None or (run.preset in (START, *flags.rows) and not run.seed):
                bench.finish(run)
        print(report.write(bench))


def _has_accelerator() -> bool:
    """It is asked in another process, since this one must not hold the device."""
    program = "import jax; print(jax.default_backend())"
    return subprocess.check_output([sys.executable, "-c", program]).split()[-1] != b"cpu"


if __name__ == "__main__":
    main()
