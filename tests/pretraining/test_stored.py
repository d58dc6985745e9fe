"""`stored`: its interval, and its way into a run's files and the other probes."""

import numpy as np
import pytest

import kgplm_jax
from data_prep.corpus.halves import Halves
from kgplm_jax import cli
from kgplm_jax.api import samples
from kgplm_jax.main import main
from kgplm_jax.reporting.stored import Control
from tests.runs import logged, mistake, read


@pytest.mark.parametrize(("subjects", "effect"), [(30, 0), (200, 0.2)])
def test_the_interval_holds_the_true_effect_95_times_in_100(subjects, effect):
    """A subject's four facts are learnt together, so they count as one."""
    pairs = [(f"s{n}", f"o{m}") for n in range(subjects) for m in range(4)]
    control = Control(Halves(0, [], [], pairs[: 2 * subjects], pairs[2 * subjects :]))
    draws, held = np.random.default_rng(0), []
    for _ in range(200):
        chances = 0.3 + effect * (np.arange(subjects) < subjects / 2)
        rights = (draws.random(subjects) < chances).repeat(4).tolist()
        after = {(*pair, "?"): right for pair, right in zip(pairs, rights, strict=True)}
        found = control.results(after, dict.fromkeys(after, False))["stored"]
        held.append(abs(found["points"] - 100 * effect) <= found["interval"])
    assert 0.9 <= np.mean(held) < 0.99


def test_it_is_the_difference_of_the_gains_on_the_listed_facts():
    control = Control(Halves(0, [], [], [("a", "x"), ("b", "x")], [("c", "x")]))
    before = {("A", "x", "?"): False, ("b", "x", "?"): True, ("c", "x", "?"): True}
    after = dict.fromkeys([*before, ("d", "x", "?")], True) | {("c", "x", "?"): False}
    found = control.results(after, before)["stored"]
    assert (found["stated_gain"], found["withheld_gain"], found["points"]) == (50, -100, 150)
    assert control.results(after)["stored"]["points"] == 100


@pytest.mark.slow
def test_two_seeds_of_a_run_and_each_probe_of_its_export_agree(
    flags, tiny_model, sample_corpus, tmp_path, capsys
):
    facts, run = samples.FACTS, tmp_path / "run"
    options = {"tokenizer": tiny_model, "length": 48, "withhold": facts}
    corpus = kgplm_jax.build_corpus(samples.SAMPLE, tmp_path / "corpus", **options)
    keys = {"data__path": corpus, "probe__path": facts, "probe__every": 20, "seeds": 2}
    keys |= {"train__steps": 60, "train__learning_rate": 1e-2, "train__checkpoint_every": 60}
    main(flags(run, "generator_only", **keys))
    mean, first, second = (read(run / x / "results.json") for x in ("", "seed-0", "seed-1"))
    assert first != second and first["stored"]["stated_gain"] > 0
    for key, value in mean["stored"].items():
        assert value == pytest.approx((first["stored"][key] + second["stored"][key]) / 2)
    assert len(logged(run, "stored/points")) == 3
    assert (
        "Stored: " in capsys.readouterr().out
        and "Stored: " in (run / "export/README.md").read_text()
    )
    labels = [x.get_text() for x in kgplm_jax.curves(run).axes[-1].get_legend().get_texts()]
    assert labels == ["stored", "stated facts", "withheld facts"]
    cli.main(["compare", str(run)])
    assert f"{mean['stored']['points']:.2f}" in capsys.readouterr().out.partition("###")[0]

    reports = [kgplm_jax.load(each).probe(facts) for each in (run / "export", tiny_model)]
    assert kgplm_jax.stored(corpus, *reports).results == {"stored": first["stored"]}
    found = {}
    for probe in "lama", "rank":
        given = {"data.path": facts, "model.name": tiny_model}
        kgplm_jax.run(probe, tmp_path / probe, given)
        given |= {"model.name": run / "export", "data.corpus": corpus, "baseline": tmp_path / probe}
        found[probe] = kgplm_jax.run(probe, tmp_path / f"{probe}-trained", given)["stored"]
    assert found["lama"] == first["stored"]
    assert found["rank"]["stated_facts"] == first["stored"]["stated_facts"]
    command = ["lama", str(facts), f"--out={tmp_path}/no", f"--data.corpus={sample_corpus}"]
    assert "withholds no facts" in mistake(command, cli.main)
