import numpy as np
import pytest

from kgplm_jax import presets
from kgplm_jax.probing.lama import ProbeAnswer
from kgplm_jax.reporting import changes
from kgplm_jax.reporting.changes import Change
from kgplm_jax.teaching.verdict import Finding, Verdict

CONFIG = presets.load("teach", {"probe.quiz": False, "probe.path": "facts", "train.steps": 10})


def facts(name, gained=0, lost=0, wrong=50, guess=None):
    outcomes = [(False, True)] * gained + [(True, False)] * lost + [(False, False)] * wrong
    answers = [
        tuple(ProbeAnswer(f"{n} [MASK]", f"{n}", guess or f"{n}{'?' * (not r)}", r) for r in pair)
        for n, pair in enumerate(outcomes)
    ]
    return Finding(name, name, "", Change.of_answers(*zip(*outcomes, strict=True)), answers)


def loss(rise):
    before = np.random.default_rng(0).gamma(2, size=500)
    after = before + rise + 0.2 * (-1) ** np.arange(500)
    return Finding("general_text", "general text", "", Change.of_losses(before, after), [])


@pytest.mark.parametrize(
    ("gained", "lost", "rise", "headline"),
    [
        (30, 0, 0.1, "improved on your facts, and kept what it knew"),
        (2, 2, 0.0, "shows no clear change on your facts, and kept what it knew"),
        (30, 20, 0.0, "improved on your facts, and forgot some of what it knew"),
        (30, 0, 0.4, "improved on your facts, and forgot some of what it knew"),
    ],
)
def test_the_headline_follows_the_intervals(gained, lost, rise, headline):
    findings = [facts("mine", gained), facts("common_facts", lost=lost), loss(rise)]
    verdict = Verdict.of_findings(findings, CONFIG)
    assert verdict.headline == f"The model {headline}"
    assert ("retention.mix" in verdict.advice[0]) == ("forgot" in headline)
    assert not verdict.warnings


def test_one_answer_for_everything_is_a_warning():
    (warning,) = Verdict.of_findings([facts("mine", 10, guess="Oslo")], CONFIG).warnings
    assert "“Oslo”, to 60 of the 60 questions" in warning


@pytest.mark.parametrize(
    ("size", "gain", "loss"), [(20, 0.1, 0.1), (100, 0.3, 0.05), (300, 0, 0.02)]
)
def test_the_interval_of_a_change_holds_the_true_one_95_times_in_100(size, gain, loss):
    draws = np.random.default_rng(0).choice(3, (300, size), p=[gain, loss, 1 - gain - loss])
    found = [Change.of_answers((each == 1).tolist(), (each == 0).tolist()) for each in draws]
    held = [each.difference.low <= 100 * (gain - loss) <= each.difference.high for each in found]
    assert np.mean(held) >= 0.93


def test_the_interval_of_a_score_is_wilsons():
    right = [True] * 81 + [False] * 182  # the example of Newcombe (1998)
    assert Change.of_answers(right, right).after[1:] == pytest.approx((25.53, 36.62), abs=0.01)


def test_only_a_language_loss_that_rose_clearly_is_a_warning():
    before = {"validation": {"generator_loss": 2.0, "loss": 1.0}, "other": {"lm_loss": 2.0}}
    after = {"validation": {"generator_loss": 2.2, "loss": 9.0}, "other": {"lm_loss": 2.5}}
    assert changes.risen_losses(before, after) == ["the loss on other rose from 2.00 to 2.50"]
    assert changes.warning(changes.risen_losses(before, before), "cure") == []
