"""Probes a model on sample facts, trains it on a text that states them, and probes it again."""

import argparse
from pathlib import Path

from rich.console import Console
from rich.table import Table

from data_prep.common.errors import exit_on_mistake
from data_prep.common.files import write_json
from kgplm_jax.api import recipe
from kgplm_jax.api.corpus import build_corpus
from kgplm_jax.api.model import load
from kgplm_jax.api.teaching import teach
from kgplm_jax.probing.report import Report
from kgplm_jax.reporting.display import verdict
from kgplm_jax.workdir.folder import Workdir


def side_by_side(before: Report, after: Report) -> Table:
    table = Table("Question", "Answer", "Before", "After", box=None)
    for both in zip(before.predictions, after.predictions, strict=True):
        verdicts = (verdict(each["prediction"], each["right"]) for each in both)
        table.add_row(both[0]["question"], both[0]["answer"], *verdicts)
    return table


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m kgplm_jax.demo", description=__doc__)
    parser.add_argument("--workdir", type=Path, default=Path("runs/demo"))
    parser.add_argument("--model", default=recipe.MODEL, help="a hub name or a folder")
    parser.add_argument("--steps", type=int, default=recipe.SETTINGS["train.steps"])
    flags = parser.parse_args(argv)
    workdir, console = flags.workdir.expanduser(), Console()
    with exit_on_mistake():
        console.rule("1. Build a corpus from the sample dump")
        out = workdir / "corpus"
        corpus = build_corpus(
            recipe.SAMPLE, out, tokenizer=flags.model, length=recipe.LENGTH, validation_share=0
        )
        console.rule("2. Ask the model")
        before = load(flags.model).probe(recipe.FACTS)
        console.print(before)
        console.rule("3. Train with KgPLM")
        settings = {"train.steps": flags.steps}
        export = teach(corpus, workdir, model=flags.model, facts=recipe.FACTS, settings=settings)
        console.rule("4. Ask the export")
        after = load(export).probe(recipe.FACTS)
        first, last = before.results["Sample"], after.results["Sample"]
        write_json(Workdir(workdir).results, {"before": first, "after": last})
        console.print(side_by_side(before, after))
        console.print(f"\nP@1 went from {first['p_at_1']:.1f} to {last['p_at_1']:.1f}.")


if __name__ == "__main__":
    main()
