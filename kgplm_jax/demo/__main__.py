"""Asks a model the sample's facts, teaches it the sample, and asks its export again."""

import argparse
from pathlib import Path

from rich.console import Console
from rich.table import Table
from rich.text import Text

from data_prep.errors import exit_on_mistake
from kgplm_jax import huggingface, presets
from kgplm_jax.demo import recipe
from kgplm_jax.evaluation import lama
from kgplm_jax.evaluation.facts import Fact, read_facts
from kgplm_jax.main import run
from kgplm_jax.models.transformer import Compute
from kgplm_jax.pretrained import Pretrained
from kgplm_jax.workdir import Workdir, write_json


def ask(model_name: str) -> dict[Fact, lama.Answer]:
    source = Pretrained.find(model_name)
    probe = lama.Probe(read_facts(str(recipe.FACTS)), source)
    return probe.answers(huggingface.load(source, Compute()))


def side_by_side(before: dict[Fact, lama.Answer], after: dict[Fact, lama.Answer]) -> Table:
    def cell(answer: lama.Answer) -> Text:
        mark, colour = ("✓", "green") if answer.right else ("✗", "red")
        return Text(f"{mark} {answer.prediction}", colour)

    table = Table("Question", "Answer", "Before", "After", box=None)
    for fact in before:
        table.add_row(
            "___".join(fact.around_answer()), fact.object, cell(before[fact]), cell(after[fact])
        )
    return table


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m kgplm_jax.demo", description=__doc__)
    parser.add_argument("--workdir", type=Path, default=Path("runs/demo"))
    parser.add_argument("--model", default=recipe.MODEL, help="a hub name or a folder")
    parser.add_argument("--steps", default=recipe.SETTINGS["train.steps"])
    flags = parser.parse_args(argv)
    workdir, corpus, console = Workdir(flags.workdir), flags.workdir / "corpus", Console()
    with exit_on_mistake():
        own = {"data.path": corpus, "model.name": flags.model, "train.steps": flags.steps}
        config = presets.load("kgplm_pipeline", recipe.SETTINGS | own)
        console.rule("1. Build a corpus from the sample dump")
        recipe.build_corpus(corpus, flags.model)
        console.rule("2. Ask the model")
        before = ask(flags.model)
        results = {"before": lama.score(list(before), before)}
        console.print(f"P@1 is {results['before']['p_at_1']:.1f} on {len(before)} facts.")
        console.rule("3. Train with KgPLM")
        run(config, workdir.path)
        console.rule("4. Ask the export")
        after = ask(str(workdir.export))
        results["after"] = lama.score(list(after), after)
        write_json(workdir.results, results)
        console.print(side_by_side(before, after))
        console.print(
            "\nP@1 went from {:.1f} to {:.1f}.".format(*(r["p_at_1"] for r in results.values()))
        )


if __name__ == "__main__":
    main()
