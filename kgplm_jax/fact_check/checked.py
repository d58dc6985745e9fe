"""The result of checking one sentence, and how it is shown. Does not import JAX."""

import math
from dataclasses import dataclass, field
from typing import Literal

from rich.text import Text

from kgplm_jax.reporting.display import Shown, literal

_LOGIT_LIMIT = 30.0
_NEXT_LINE = Text("\n    ")

Verdict = Literal["true", "false", "unknown"]
Stance = Literal["supports", "contradicts", "related"]


@dataclass(frozen=True)
class Scored:
    text: str
    start: int  # in code points
    end: int
    suspicion: float

    @property
    def logit(self) -> float:
        return logit(self.suspicion)


@dataclass(frozen=True)
class Suspect(Scored):
    """A name, or adjacent words, whose suspicion is above the threshold."""

    repair: str | None  # None if the generator predicts the same text


@dataclass(frozen=True)
class WeighedName(Scored):
    """A name beside the likeliest other name of its kind. Likelihoods are per token."""

    likelihood: float
    alternative: str | None
    alternative_likelihood: float


@dataclass(frozen=True)
class Evidence:
    """A sentence of the documents."""

    text: str
    stance: Stance
    file: str = ""


@dataclass(frozen=True, repr=False)
class Checked(Shown):
    text: str
    suspicion: float  # the highest suspicion of any word
    suspects: list[Suspect]
    repaired: str
    words: list[Scored]
    names: list[WeighedName] = field(default_factory=list)  # only by likelihood
    has_no_names: bool = False  # by likelihood, such a sentence cannot be checked
    probability_false: float | None = None  # only after calibration
    verdict: Verdict = "unknown"
    evidence: Evidence | None = None

    def __rich__(self) -> Text:
        """Shows each suspect as `[word 0.98 → repair]`, which is readable without colour too."""
        line, position = Text(), 0
        for suspect in self.suspects:
            line += literal(self.text[position : suspect.start])
            line += literal("[", "dim")
            line += literal(suspect.text, "bold red" if suspect.repair else "bold yellow")
            line += literal(f" {suspect.suspicion:.2f}{' → ' if suspect.repair else ''}", "dim")
            line += literal(suspect.repair or "", "bold green")
            line += literal("]", "dim")
            position = suspect.end
        line += literal(self.text[position:])
        line += _NEXT_LINE + literal(self.verdict, "bold")
        if self.has_no_names and not self.evidence:
            line += literal(" (no name to check)", "dim")
        elif self.probability_false is not None:
            line += literal(f" ({self.probability_false:.0%} likely to be false)", "dim")
        if self.evidence:
            line += _NEXT_LINE + literal(f"{self.evidence.stance}: {self.evidence.text}", "dim")
            line += literal(f" ({self.evidence.file})" * bool(self.evidence.file), "dim")
        return line


def sigmoid(logit: float) -> float:
    return 0.0 if logit <= -_LOGIT_LIMIT else 1 / (1 + math.exp(-min(logit, _LOGIT_LIMIT)))


def logit(chance: float) -> float:
    if not 0 < chance < 1:
        return math.copysign(_LOGIT_LIMIT, chance - 0.5)
    return math.log(chance / (1 - chance))
