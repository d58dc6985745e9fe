"""An answer, from the weights or from documents, and how it is shown. Does not import JAX."""

import dataclasses

from rich.text import Text

from kgplm_jax.asking.passages import Passage, Source
from kgplm_jax.reporting.display import Shown, literal

SURE = 0.5
_SHOWN = 3  # passages


@dataclasses.dataclass(frozen=True, repr=False)
class Answer(Shown):
    text: str  # empty if no passage answers
    probability: float
    others: list[tuple[str, float]]  # the next best, with their probabilities
    source: Source | None = None
    passages: list[Passage] = dataclasses.field(default_factory=list)  # the best first

    @property
    def sure(self) -> bool:
        return self.probability >= SURE

    def __rich__(self) -> Text:
        others = "; or " + ", ".join(x for x, _ in self.others) if self.others else ""
        doubt = "" if self.sure else f", not sure{others}"
        line = literal(self.text, "bold") + literal(f" ({self.probability:.0%}{doubt})", "dim")
        if not self.text:
            nearest = " The nearest passages:" * bool(self.passages)
            line = literal("No answer was found.", "bold") + literal(nearest, "dim")
        cited = [self.source] if self.source else []
        for text, file in cited + [
            (x.text, x.file) for x in self.passages[: _SHOWN * (not self.sure)]
        ]:
            line += Text("\n    ") + literal(text + f" ({file})" * bool(file), "dim")
        return line
