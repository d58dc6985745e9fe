"""Prints runs' scores as Markdown tables, in the paper's layout and beside its figures."""

import argparse

from data_prep.common.errors import exit_on_mistake
from kgplm_jax.compare import runs, tables


def main(argv: list[str] | None = None, prog: str = "python -m kgplm_jax.compare") -> None:
    parser = argparse.ArgumentParser(prog=prog, description=__doc__)
    parser.add_argument(
        "runs",
        nargs="+",
        metavar="[NAME=]RUN",
        help="a workdir or a glob of workdirs; NAME labels its row (default: its model.name)",
    )
    flags = parser.parse_args(argv)
    with exit_on_mistake():
        print("\n\n".join(map(str, tables.of(runs.find(flags.runs)))))


if __name__ == "__main__":
    main()
