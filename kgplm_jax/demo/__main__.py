"""Teaches a model twelve model-written documents, and asks about them in other words."""

import argparse
import itertools
from pathlib import Path

from rich.console import Console
from rich.table import Table

from data_prep.common.errors import exit_on_mistake
from kgplm_jax import process
from kgplm_jax.api import recipe
from kgplm_jax.api.model import load
from kgplm_jax.api.teaching import teach
from kgplm_jax.probing.report import Report
from kgplm_jax.reporting.display import literal, verdict
from kgplm_jax.teaching.retention.built_in import COMMON_FACTS

_SETS = "taught", "untaught", COMMON_FACTS.stem
_OUTCOMES = {"gained": (False, True), "lost": (True, False), "still wrong": (False, False)}


def side_by_side(before: Report, after: Report) -> Table:
    """Counts each set's outcomes, and shows the first question that has each."""
    table = Table("Set", "Outcome", "First example", "Answer", "Before", "After", box=None)
    pairs = list(zip(before.predictions, after.predictions, strict=True))
    for name, (outcome, rights) in itertools.product(_SETS, _OUTCOMES.items()):
        own = [(a, b) for a, b in pairs if name in a["sets"] and (a["right"], b["right"]) == rights]
        if own:
            texts = name, f"{len(own)} {outcome}", own[0][0]["question"], own[0][0]["answer"]
            answers = (verdict(each["prediction"], each["right"]) for each in own[0])
            table.add_row(*map(literal, texts), *answers)
    return table


def main(argv: list[str] | None = None, prog: str = "python -m kgplm_jax.demo") -> None:
    parser = argparse.ArgumentParser(prog=prog, description=__doc__)
    parser.add_argument("--workdir", type=Path, default=Path("runs/demo"))
    parser.add_argument("--model", default=recipe.MODEL, help="a hub name or a folder")
    parser.add_argument("--steps", type=int, help="default: from the size of the text")
    flags = parser.parse_args(argv)
    console = Console()
    with exit_on_mistake():
        console.rule("Teaching")
        export = teach(
            recipe.DOCUMENTS,
            flags.workdir,
            model=flags.model,
            facts=recipe.QUESTIONS,
            settings={"train.steps": flags.steps},
        )
        console.rule("What changed")
        facts = f"{recipe.QUESTIONS},{COMMON_FACTS}"
        console.print(side_by_side(load(flags.model).probe(facts), load(export).probe(facts)))
        console.print(
            "No document states an untaught fact, so that set shows what guessing scores."
        )


if __name__ == "__main__":
    process.tune()
    main()
