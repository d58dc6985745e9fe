"""Teaches a model three model-written documents, and asks its weights about them."""

import argparse
from pathlib import Path

from rich.console import Console
from rich.table import Table

from data_prep.common.errors import exit_on_mistake
from kgplm_jax import process
from kgplm_jax.api import samples
from kgplm_jax.api.model import Model, load
from kgplm_jax.api.teaching import MODEL, teach
from kgplm_jax.asking import questions
from kgplm_jax.reporting.display import literal, verdict

_SHOWN = 6  # questions
_DOCUMENTS = samples.DOCUMENTS / "[cdi][oal]*"  # Corravelle, Dario Menculo and Ilse Varnhold
_QUESTIONS = samples.DOCUMENTS.with_name("questions")


def side_by_side(before: Model, after: Model) -> Table:
    """Asks both models an even sample of the taught facts."""
    table = Table("Question", "Answer", "Before", "After", box=None)
    asked = questions.read(str(_QUESTIONS))["taught"]
    for each in asked[:: len(asked) // _SHOWN][:_SHOWN]:
        texts = (model.ask(each.text).text for model in (before, after))
        answers = (verdict(text, each.is_answered_by(text)) for text in texts)
        table.add_row(literal(each.text), literal(each.answers[0]), *answers)
    return table


def main(argv: list[str] | None = None, prog: str = "python -m kgplm_jax.demo") -> None:
    parser = argparse.ArgumentParser(prog=prog, description=__doc__)
    parser.add_argument("--workdir", type=Path, default=Path("runs/demo"))
    parser.add_argument("--model", default=MODEL, help="a hub name or a folder")
    parser.add_argument("--steps", type=int, help="default: from the size of the text")
    flags = parser.parse_args(argv)
    console = Console()
    with exit_on_mistake():
        console.rule("Teaching")
        export = teach(
            _DOCUMENTS,
            flags.workdir,
            model=flags.model,
            facts=_QUESTIONS,
            settings={"train.steps": flags.steps},
        )
        console.rule("Asking")
        console.print(side_by_side(load(flags.model), load(export)))
        console.print(literal(f'Ask your own: kgplm ask {export} "Who founded Corravelle?"'))


if __name__ == "__main__":
    process.tune()
    main()
