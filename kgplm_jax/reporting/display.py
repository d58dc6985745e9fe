"""Shows results in a terminal or a notebook. Users' text is never read as markup."""

from rich.console import Console
from rich.jupyter import JupyterMixin
from rich.text import Text

from data_prep.common.plain_text import printable

# The keys of metrics.jsonl that have these endings are printed and plotted.
HEADLINES = (
    "loss",
    "p_at_1",
    "perplexity",
    "/f1",
    "/accuracy",
    "/asked",
    "/matthews",
    "/spearman",
    "stored/points",
)


class Shown(JupyterMixin):
    """Shows a subclass's `__rich__` as text in a terminal, and as escaped HTML in a notebook."""

    def __repr__(self) -> str:
        console = Console(color_system=None, force_jupyter=False)
        with console.capture() as plain:
            console.print(self)
        return plain.get().rstrip()


def literal(text: str, style: str = "") -> Text:
    """Returns text in which rich reads no markup."""
    return Text(printable(text), style)


def verdict(prediction: str, right: bool) -> Text:
    return literal(f"✓ {prediction}", "green") if right else literal(f"✗ {prediction}", "red")
