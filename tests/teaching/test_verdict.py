import numpy as np
import pytest

from kgplm_jax import presets
from kgplm_jax.probing.lama import ProbeAnswer
from kgplm_jax.reporting import changes
from kgplm_jax.reporting.changes import Change
from kgplm_jax.teaching import findings
from kgplm_jax.teaching.findings import Finding
from kgplm_jax.teaching.verdict import Verdict

CONFIG = presets.load("teach", {"probe.quiz": False, "probe.path": "facts", "train.steps": 10})


def facts(name, role, gained=0, lost=0, right=0, wrong=50, guess=None):
    outcomes = [(False, True)] * gained + [(True, False)] * lost
    outcomes += [(True, True)] * right + [(False, False)] * wrong
    answers = [
        tuple(ProbeAnswer(f"{n} [MASK]", f"{n}", guess or f"{n}{'?' * (not r)}", r) for r in pair)
        for n, pair in enumerate(outcomes)
    ]
    return Finding(name, role, "", Change.of_answers(*zip(*outcomes, strict=True)), answers)


def loss(rise):
    before = np.random.default_rng(0).gamma(2, size=500)
    after = before + rise + 0.2 * (-1) ** np.arange(500)
    return Finding("general_text", "old", "", Change.of_losses(before, after), [])


def old(lost=1, changed=5, rise=0.1):
    common = facts("common_facts", "old", gained=5, lost=5 + lost, right=120, wrong=170 - lost)
    return [common, facts("nearby_beliefs", "old", 0, changed, 100 - changed, 0), loss(rise)]


def test_the_headline_is_one_short_sentence():
    verdict = Verdict.of([facts("mine", "taught", 30, right=10, wrong=60), *old()], CONFIG)
    headline = "It answers about 4 in 10 questions on your documents (before: about 1 in 10)"
    summary = {"headline": f"{headline}, and forgot little.", "learnt": 40, "kept": "yes"}
    assert verdict.summary() == pytest.approx(summary) and not verdict.warnings


def test_without_the_users_facts_the_quiz_counts_for_the_share_that_it_covers():
    quiz = facts("other_wordings", "estimate", 80, wrong=20)
    verdict = Verdict.of([quiz], CONFIG, covered=0.5)
    assert verdict.learnt == 40 and "should answer about 4 in 10" in verdict.headline
    assert Verdict.of([quiz, facts("mine", "taught", 50)], CONFIG, covered=0.5).learnt == 50
    assert Verdict.of([facts("few", "estimate", wrong=5)], CONFIG).learnt is None


def test_neither_a_control_nor_recited_text_counts_as_learnt():
    others = [facts("untaught", "other", 11), facts("trained_sentences", "recited", 90), *old()]
    verdict = Verdict.of([facts("mine", "taught"), *others], CONFIG)
    assert (
        verdict.learnt == 0 and "no questions on your documents (no clear gain)" in verdict.headline
    )
    verdict = Verdict.of(others, CONFIG)
    assert verdict.learnt is None and "not tested in other words" in verdict.headline


@pytest.mark.parametrize(
    ("measured", "kept"),
    [
        (old(lost=8), "unclear"),
        (old(changed=20), "unclear"),
        (old()[:1], "unclear"),
        ([*old(), facts("neighbours", "other", 2, lost=5, right=10, wrong=23)], "unclear"),
        (old(lost=20), "no"),
        (old(changed=50), "no"),
        (old(rise=0.4), "no"),
        ([*old(), facts("neighbours", "other", lost=8, right=11, wrong=21)], "no"),
    ],
)
def test_kept_needs_evidence(measured, kept):
    verdict = Verdict.of(measured, CONFIG)
    assert verdict.kept == kept and ("retention.mix" in verdict.advice[0]) == (kept == "no")


@pytest.mark.parametrize(
    ("name", "question", "answer", "role"),
    [
        ("mine", "The birthplace of Ann is [MASK].", "Oslo", "taught"),
        ("mine", "Ann was born in [MASK].", "Oslo", "recited"),
        ("mine", "The birthplace of Bo is [MASK].", "Oslo", "other"),
        ("untaught", "Ann died in [MASK].", "Oslo", "other"),
        ("quality_control", "The birthplace of Ann is [MASK].", "Oslo", "taught"),
    ],
)
def test_a_users_set_is_known_by_its_content(name, question, answer, role):
    texts = [findings.words_of(each) for each in ("Ann was born in Oslo.", "Bo left Lima.")]
    assert findings.role_of(name, [ProbeAnswer(question, answer, "", False)], texts) == role


def test_more_steps_are_not_advised_for_the_documents_own_sentences():
    assert "thorough" not in "".join(Verdict.of([facts("mine", "taught"), *old()], CONFIG).advice)


def test_a_decoder_that_forgot_is_advised_fewer_steps_and_not_a_lower_mix():
    def advice(config):
        return Verdict.of([facts("mine", "taught"), *old(lost=60)], config).advice[0]

    assert "retention.mix=0.63" in advice(CONFIG)
    for effort in ("quick", "thorough"):
        given = advice(presets.load("teach", {"effort": effort}).for_decoder())
        assert "mix" not in given and ("effort=quick" in given) == (effort == "thorough")


def test_one_answer_for_everything_is_a_warning():
    (warning,) = Verdict.of([facts("mine", "taught", 10, guess="Oslo")], CONFIG).warnings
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
