"""Decides what a run learnt and forgot, says so in a sentence, and suggests what to try next."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from data_prep.common.errors import respelled
from kgplm_jax.pretraining.probes import Probes
from kgplm_jax.probing.lama import ProbeAnswer
from kgplm_jax.reporting.changes import CLEAR_RISE, Change
from kgplm_jax.teaching import quiz
from kgplm_jax.teaching.probes import RANKED
from kgplm_jax.teaching.retention.built_in import FACTS_SET, TEXT_SET
from kgplm_jax.teaching.settings import TeachSettings

NO_CHANGE = "no clear change"

# Each built-in set's title, and what it can show.
_QUIZ_SETS = {
    quiz.TRAINED: ("trained sentences", "Recall of spans in sentences that were trained on."),
    quiz.HELD_OUT_SENTENCES: (
        "held-out sentences",
        "Trained names, asked in sentences that the model had not seen yet.",
    ),
    quiz.HELD_OUT_DOCUMENTS: (
        "held-out documents",
        "The control: documents that the model had not seen yet. A gain here comes from the "
        "topic and style, or from facts that other documents state too.",
    ),
    quiz.TAUGHT_LAST: (
        "held-out text, once taught",
        "Both held-out sets were taught after they were measured. This is the export's recall.",
    ),
}
_OLD_SETS = {
    FACTS_SET: ("common facts", "Old knowledge: model-written facts that are never trained on."),
    TEXT_SET: ("general text", "Masked-LM loss on model-written prose. Lower is better."),
}
_RANKED_MEANING = (
    "The same questions as multiple choice, because answers have several tokens: how often the "
    "right answer is likelier than similar answers of the set. Guessing scores {:.0f}, and knowing "
    "only what kind of answer fits can score more."
)


class Finding(NamedTuple):
    """The change in one set of facts, or in the loss on general text."""

    name: str
    title: str
    meaning: str
    change: Change
    answers: list[tuple[ProbeAnswer, ProbeAnswer]]  # before and after; empty for the loss
    chance: float | None = None  # only for ranked answers: the accuracy of guessing

    @property
    def metric(self) -> str:
        return "ranked accuracy" if self.chance else "P@1" if self.answers else "loss"

    @property
    def is_worse(self) -> bool:
        if self.answers:
            return self.change.fell
        return self.change.rose and self.change.difference.value > CLEAR_RISE

    @property
    def is_better(self) -> bool:
        return self.change.rose if self.answers else self.change.fell

    @property
    def outcome(self) -> str:
        if self.is_better or self.is_worse:
            return "better" if self.is_better else "worse"
        return "slightly worse" if self.change.rose else NO_CHANGE

    def number(self, value: float, signed: bool = False) -> str:
        digits = 1 if self.answers else 2
        return f"{round(value, digits) + 0:{'+' * signed}.{digits}f}".replace("-", "−")

    def clause(self) -> str:
        before, after = (self.number(each.value) for each in self.change[:2])
        change, low, high = (self.number(each, signed=True) for each in self.change.difference)
        subject = f"{self.metric if self.answers else 'the loss'} on {self.title}"
        verb = "rose" if self.change.rose else "fell" if self.change.fell else f"shows {NO_CHANGE},"
        return f"{subject} {verb} from {before} to {after} ({change}; 95% interval {low} to {high})"

    def repeated_answer(self) -> str | None:
        """Returns a warning if one answer is given to over half of the questions, often wrongly."""
        wrong = Counter(after.predicted for _, after in self.answers if not after.right)
        given = Counter(after.predicted for _, after in self.answers)
        answer, count = given.most_common(1)[0] if given else ("", 0)
        if count < 5 or count <= len(self.answers) / 2 or wrong[answer] <= count / 4:
            return None
        return (
            f"The model gives one answer, “{answer}”, to {count} of the {len(self.answers)} "
            f"{'ranked ' * bool(self.chance)}questions in {self.title}. Its score there may "
            "come from guessing."
        )


class Verdict(NamedTuple):
    headline: str
    evidence: str  # completes the headline's sentence
    findings: list[Finding]
    worse: list[str]  # describes what was forgotten
    warnings: list[str]
    advice: list[str]

    @classmethod
    def of(cls, probes: Probes, config: TeachSettings, other_losses: Sequence[str]) -> "Verdict":
        """`other_losses` describes losses outside `probes` that rose clearly."""
        first, last = probes.first_and_last()
        known = (_QUIZ_SETS if config.probe.quiz else {}) | (
            _OLD_SETS if config.probe.general else {}
        )
        findings = []
        for key, change in probes.fact_changes().items():
            name = key if key in last.results else key.removesuffix(RANKED)
            answers = list(zip(first.examples[key], last.examples[key], strict=True))
            title, meaning = known.get(name, (name, "Your facts."))
            chance = None if key == name else last.results[name]["ranked_chance"]
            meaning = _RANKED_MEANING.format(chance) if chance else meaning
            findings.append(Finding(name, title, meaning, change, answers, chance))
        if first.losses is not None and last.losses is not None:
            change = Change.of_losses(first.losses, last.losses)
            findings.append(Finding(TEXT_SET, *known[TEXT_SET], change, []))
        order = [*(each.name for each in findings if each.name not in known), *known]
        findings.sort(key=lambda each: (order.index(each.name), bool(each.chance)))
        return cls.of_findings(findings, config, other_losses)

    @classmethod
    def of_findings(
        cls, findings: list[Finding], config: TeachSettings, other_losses: Sequence[str] = ()
    ) -> "Verdict":
        old = [each for each in findings if config.probe.general and each.name in _OLD_SETS]
        new = [each for each in findings if each not in old]
        main = [each for each in new if each.name == quiz.TRAINED] if config.probe.quiz else new
        worse = [each.clause() for each in main + old if each.is_worse] + list(other_losses)
        learnt, forgot = any(each.is_better for each in main), bool(worse)
        subject = "your text" if config.probe.quiz else "your facts"
        learning = f"improved on {subject}" if learnt else f"shows {NO_CHANGE} on {subject}"
        if not learnt and any(each.is_worse for each in main):
            learning = f"got worse on {subject}"
        keeping = "forgot some of what it knew" if forgot else "kept what it knew"
        parts = [
            learning if main else "was not tested on new facts",
            keeping if old or forgot else "",
        ]
        warnings = list(filter(None, (each.repeated_answer() for each in findings)))
        evidence = [*(each.clause() for each in main + old), *other_losses] or [
            "no set of facts was given"
        ]
        advice = _advice(findings, config, learnt or not main, forgot or bool(warnings))
        headline = f"The model {', and '.join(filter(None, parts))}"
        return cls(headline, "; ".join(evidence), findings, worse, warnings, advice)

    @property
    def transfer(self) -> str | None:
        """Compares the gain on held-out sentences with the control's, if the quiz has both."""
        held_out = [each for each in self.findings if each.name in quiz.HELD_OUT]
        ranked = [each for each in held_out if each.chance]
        alike = ranked if len(ranked) == 2 else [each for each in held_out if not each.chance]
        gains = {each.name: each.change.difference for each in alike}
        if not gains.keys() >= set(quiz.HELD_OUT):
            return None
        own, control = (gains[name] for name in quiz.HELD_OUT)
        margin = math.hypot(own.high - own.low, control.high - control.low) / 2
        is_clear = own.value - control.value > margin
        return (
            f"Held-out sentences changed by {own.value:+.0f} points and the control by "
            f"{control.value:+.0f}, so the quiz {'shows' if is_clear else 'does not show'} that "
            "what was learnt about a name carries over to new sentences."
        )


def _advice(
    findings: list[Finding], config: TeachSettings, learnt: bool, forgot: bool
) -> list[str]:
    mix, steps, advice = config.retention.mix, config.train.steps or 0, []
    if forgot:
        advice.append(
            f"To keep more, run again with --config.retention.mix={0.7 * mix:.2f}, or give "
            "ordinary text of the kind to keep as --config.data.general_path=FOLDER."
        )
    if not learnt or not forgot:
        advice.append(f"To learn more, run again with --config.train.steps={2 * steps}.")
    if not config.data.names:
        advice.append("To add to what is learnt, list names in --config.data.names=FILE.")
    if not config.probe.path:
        advice.append(
            "A quiz from the text cannot show whether the model answers in other words. Write "
            "such questions, and give them as --config.probe.path=FILE."
        )
    elif any(each.answers and each.change.size < 50 for each in findings):
        advice.append("With under 50 facts in a set, only a large change is clear. Add more.")
    return list(map(respelled, advice))
