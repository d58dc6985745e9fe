"""Says how many facts a model stored: its gain on stated facts, minus that on withheld ones.

Any training raises P@1, since the model learns which answers are likely. The withheld half of a
corpus's facts gains that much too, so only the difference was learnt from the text.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from rich.text import Text

from data_prep.common.errors import UserError
from data_prep.corpus import Corpus
from data_prep.corpus.halves import Halves, key
from kgplm_jax.reporting.changes import Z
from kgplm_jax.reporting.display import Shown, literal
from kgplm_jax.workdir.folder import Results

SET = "stored"

Answers = Mapping[tuple[str, str, str], bool]  # is it right, by subject, object and question


class Control:
    """The two halves of a corpus's facts."""

    def __init__(self, halves: Halves) -> None:
        named = {"stated": halves.stated_facts, "withheld": halves.withheld_facts}
        self._half = {(key(a), key(b)): name for name, own in named.items() for a, b in own}

    @classmethod
    def of(cls, corpus: Corpus, facts: Iterable[tuple[str, str]] | None = None) -> "Control":
        """Refuses a corpus without halves, or (subject, object) pairs that are not in both."""
        if not (halves := corpus.halves()):
            raise UserError(f"{corpus.path} withholds no facts. Build it with --withhold FACTS.")
        control = cls(halves)
        if facts is not None and not control.covers(facts):
            raise UserError(
                f"These facts are not in both halves of {corpus.path}. Give its --withhold facts."
            )
        return control

    def covers(self, facts: Iterable[tuple[str, str]]) -> bool:
        return len({self._half.get((key(a), key(b))) for a, b in facts} - {None}) == 2

    def results(self, after: Answers, before: Answers | None = None) -> Results:
        """Without `before`, it compares the two scores themselves, which is less exact."""
        halves: dict[str, list[_Asked]] = {"stated": [], "withheld": []}
        for asked, is_right in after.items():
            fact = key(asked[0]), key(asked[1])
            if fact in self._half and (before is None or asked in before):
                gain = is_right - (before[asked] if before else 0)
                halves[self._half[fact]].append(_Asked(fact, is_right, gain))
        if not all(halves.values()):
            return {}
        (stated, variance), (withheld, other) = map(_mean_gain, halves.values())
        found = {"points": stated - withheld, "interval": Z * (variance + other) ** 0.5}
        if before is not None:
            found |= {"stated_gain": stated, "withheld_gain": withheld}
        for name, own in halves.items():
            found[name] = 100 * sum(each.is_right for each in own) / len(own)
            found[f"{name}_facts"] = len({each.fact for each in own})
        return {SET: found}


class _Asked(NamedTuple):
    fact: tuple[str, str]
    is_right: bool
    gain: int


def _mean_gain(asked: list[_Asked]) -> tuple[float, float]:
    """Returns the mean in points, and its variance over draws of the subjects.

    One gain and one loss are added to the variance, so that a few equal outcomes prove nothing.
    """
    mean = sum(each.gain for each in asked) / len(asked)
    by_subject: dict[str, float] = defaultdict(float)
    for each in asked:
        by_subject[each.fact[0]] += each.gain - mean
    squares = float(np.square([*by_subject.values()]).sum()) + 2
    return 100 * mean, 100**2 * squares / len(asked) ** 2


def answers_of(predictions: Iterable[Mapping[str, Any]]) -> Answers:
    """Takes the predictions of `lama` or of `rank`."""
    return {(x["subject"], x["answer"], x["question"]): x["right"] for x in predictions}


def describe(results: Results) -> list[str]:
    if not (found := results.get(SET)):
        return []
    verb, ending = ("gained", "_gain") if "stated_gain" in found else ("is", "")
    stated, withheld = (found[name + ending] for name in ("stated", "withheld"))
    doubt = ", which may be chance" * (abs(found["points"]) <= found["interval"])
    return [
        f"Stored: {found['points']:.1f} ± {found['interval']:.1f} points{doubt}. The score {verb} "
        f"{stated:.1f} on the {found['stated_facts']:,.0f} facts that the corpus states, and "
        f"{withheld:.1f} on the {found['withheld_facts']:,.0f} that it withholds."
    ]


@dataclass(frozen=True, repr=False)
class Stored(Shown):
    results: Results

    def __rich__(self) -> Text:
        return literal(*describe(self.results))
