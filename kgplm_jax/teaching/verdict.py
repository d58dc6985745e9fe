"""Says in one sentence what a run learnt and forgot, and suggests what to try next."""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

from data_prep.common.errors import respelled
from kgplm_jax.lessons.quiz import NEARBY
from kgplm_jax.pretraining.objectives import NEXT_TOKEN
from kgplm_jax.pretraining.retention.built_in import FACTS_SET
from kgplm_jax.reporting.changes import Change
from kgplm_jax.teaching.findings import LEAST_HELD, Finding
from kgplm_jax.teaching.settings import TeachSettings

_SMALL_LOSS = 5.0  # points of P@1 on the common facts
_LEAST_QUESTIONS = 10
_KEEPING = {
    "yes": ", and forgot little.",
    "no": ", and forgot some of what it knew.",
    "unclear": ", and forgetting is not ruled out.",
}

Kept = Literal["yes", "no", "unclear"]


class Verdict(NamedTuple):
    headline: str
    learnt: float | None  # the percentage of taught facts that it answers in other words
    kept: Kept
    findings: list[Finding]
    evidence: list[str]
    warnings: list[str]
    advice: list[str]

    @classmethod
    def of(
        cls,
        findings: list[Finding],
        config: TeachSettings,
        other_losses: Sequence[str] = (),
        covered: float = 1,
    ) -> "Verdict":
        """`other_losses` describes losses outside the findings that rose clearly.

        The quiz asks only the `covered` share of the facts that has questions. The estimate takes
        the others as not learnt.
        """
        own = [each for each in findings if each.role == "taught"]
        judging = own or [
            x for x in findings if x.role == "estimate" and x.change.size >= _LEAST_QUESTIONS
        ]
        pairs = [pair for each in judging for pair in each.answers]
        rights = [x.right for x, _ in pairs], [x.right for _, x in pairs]
        change, share = Change.of_answers(*rights) if pairs else None, 1 if own else covered
        kept = "no" if other_losses else _kept(findings)
        learning = "It was trained on your documents, but not tested in other words"
        if change:
            before, after = (_in_ten(share * each.value) for each in change[:2])
            gain = f"before: {before}" if change.rose else "no clear gain"
            verb = "answers" if own else "should answer"
            learning = f"It {verb} {after} questions on your documents ({gain})"
        shown = [x for x in findings if x in judging or x.role in ("part", "old") or x.is_worse]
        warnings = list(filter(None, (each.repeated_answer() for each in findings)))
        return cls(
            learning.replace(" none questions", " no questions") + _KEEPING[kept],
            share * change.after.value if change else None,
            kept,
            findings,
            [*(each.clause() for each in shown), *other_losses],
            warnings,
            _advice(config, change if own else None, kept),
        )

    def summary(self) -> dict[str, Any]:
        return {"headline": self.headline, "learnt": self.learnt, "kept": self.kept}


def _kept(findings: list[Finding]) -> Kept:
    """A "yes" needs evidence that the loss is small, in general and near the lesson's subject."""
    if any(each.is_worse for each in findings if each.role in ("old", "other", "part")):
        return "no"
    old = {each.name: each.change for each in findings if each.role == "old"}
    if not old.keys() >= {FACTS_SET, NEARBY}:
        return "unclear"
    changes = [old[FACTS_SET].difference.low]
    changes += [each.change.difference.value for each in findings if each.role == "other"]
    is_small = min(changes) > -_SMALL_LOSS and old[NEARBY].after.low >= LEAST_HELD
    return "yes" if is_small else "unclear"


def _in_ten(percent: float) -> str:
    if percent < 5:
        return "under 1 in 20" if percent else "none"
    return f"about {int(percent / 10 + 0.5)} in 10"


def _to_keep_more(config: TeachSettings) -> str:
    """With a lower `retention.mix`, a decoder would lose most of what it has learnt."""
    cures = ["give ordinary text of the kind to keep as --config.data.general_path=FOLDER"]
    if config.objective.scheme != NEXT_TOKEN:
        cures.insert(0, f"add --config.retention.mix={0.7 * config.retention.mix:.2f}")
    elif config.effort == "thorough":
        cures.insert(0, "run again with --config.effort=quick")
    return f"To keep more, {', or '.join(cures)}."


def _advice(config: TeachSettings, change: Change | None, kept: Kept) -> list[str]:
    advice = [_to_keep_more(config)] if kept == "no" else []
    if not (config.data.statements or config.writer.url):
        advice.append(
            "More is learnt from a large model's wordings. Give its server as --config.writer.url, "
            "or write statements and give them as --config.data.statements=FILE."
        )
    elif kept != "no" and config.effort == "quick":  # more steps were measured only on these
        advice.append("To learn more, run again with --config.effort=thorough.")
    if not change:
        advice.append(
            "To measure well what was learnt, write questions in your own words, and give them as "
            "--config.probe.path=FILE."
        )
    elif change.size < 50:
        advice.append("With under 50 questions, only a large change is clear. Add more.")
    return list(map(respelled, advice))
