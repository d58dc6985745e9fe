from collections import Counter

from kgplm_jax import presets
from kgplm_jax.facts.fact import Fact
from kgplm_jax.facts.files import cloze_facts
from kgplm_jax.teaching.probes import RankingProbes, multiple_choice
from kgplm_jax.teaching.settings import RecipeProbeConfig
from kgplm_jax.teaching.verdict import Verdict


def test_the_false_answers_are_like_the_true_one_and_never_true():
    years = [Fact("began", "[X] began in [Y].", f"S{n}", f"{1900 + n}") for n in range(30)]
    places = [("Ann", "New York"), ("Ann", "Oslo"), ("Bo", "York"), ("Cy", "Lima"), ("Di", "Rome")]
    facts = years + [Fact("is in", "[X] is in [Y].", *pair) for pair in places]
    made = list(multiple_choice(facts, dict.fromkeys(facts, 2)))
    assert all(
        each.answers[each.true[0]] == each.object and len(each.answers) == 10 for each in made
    )
    assert all(answer.isdigit() for each in made[:30] for answer in each.answers)
    assert {each for each in made[30].answers if not each.isdigit()} == {"New York", "Lima", "Rome"}
    assert max(Counter(each.true for each in made).values()) < 10


def test_only_sets_with_long_answers_are_ranked(tiny_source, tiny_weights):
    short = cloze_facts([("Ann is in [MASK].", "Oslo"), ("Bo is in [MASK].", "Lima")], "short")
    long = cloze_facts([("Ann is in [MASK].", "New York"), ("Bo is in [MASK].", "Lima")], "long")
    probes = RankingProbes(RecipeProbeConfig(), short | long, tiny_source)
    results = probes.score(tiny_weights, 0)
    assert results["long"]["ranked_chance"] == 50 and "ranked_accuracy" not in results["short"]
    findings = Verdict.of(probes, presets.load("teach", {"probe.quiz": False}), []).findings
    assert [(each.name, each.metric) for each in findings] == [
        ("long", "P@1"),
        ("long", "ranked accuracy"),
        ("short", "P@1"),
    ]
    assert findings[1].change.after.value == results["long"]["ranked_accuracy"]
