"""Showing results alike in a terminal and in a notebook, with users' text kept as text."""

import unicodedata

from rich.console import Console
from rich.jupyter import JupyterMixin
from rich.text import Text

# Of the keys in metrics.jsonl, the endings of those that are printed and drawn.
HEADLINES = ("loss", "p_at_1", "perplexity", "/f1", "/accuracy", "/matthews", "/spearman")


class Shown(JupyterMixin):
    """Has `__rich__`: `rich.print` shows it in a terminal, and a notebook as escaped HTML."""

    def __repr__(self) -> str:
        console = Console(color_system=None, force_jupyter=False)
        with console.capture() as plain:
            console.print(self)
        return plain.get().rstrip()


def printable(text: str) -> str:
    """Control characters, which could steer a terminal, become spaces."""
    return "".join(" " if unicodedata.category(each) == "Cc" else each for each in text)


def literal(text: str, style: str = "") -> Text:
    """Text in which rich reads no markup."""
    return Text(printable(text), style)


def verdict(prediction: str, right: bool) -> Text:
    return literal(f"✓ {prediction}", "green") if right else literal(f"✗ {prediction}", "red")
