import json
from statistics import fmean

import numpy as np
import pytest
from scipy.stats import binomtest

import kgplm_jax
from data_prep.common.errors import UserError
from kgplm_jax.compare.__main__ import main as compare
from kgplm_jax.huggingface.pretrained import Pretrained
from kgplm_jax.ranking import files, resumable
from kgplm_jax.ranking.rank import RankProbe
from kgplm_jax.reporting.changes import Estimate
from tests.ranking.data import ANSWERS, FACTS, save_bear
from tests.runs import read


def rank(workdir, model, path, **more):
    settings = {key.replace("__", "."): value for key, value in more.items()}
    return kgplm_jax.run("rank", workdir, {"model.name": model, "data.path": path, **settings})


def test_the_metrics_follow_from_the_predictions(tiny_model, tmp_path, capsys):
    results = rank(tmp_path / "run", tiny_model, save_bear(tmp_path / "BEAR"))["BEAR"]
    ranks = []
    for line in read(tmp_path / "run/predictions.jsonl"):
        own = line["scores"][ANSWERS.index(dict(FACTS)[line["subject"]])]
        ranks.append(1 + sum(score > own for score in line["scores"]))
        assert (line["relation"], line["rank"]) == ("P19", ranks[-1])
    assert results["accuracy"] == pytest.approx(100 * fmean(each == 1 for each in ranks))
    assert results["mrr"] == pytest.approx(100 * fmean(1 / each for each in ranks))
    assert results["mrr_low"] < results["mrr"] < results["mrr_high"]
    assert (results["chance"], results["majority"], results["facts"], len(ranks)) == (25, 50, 4, 12)
    assert read(tmp_path / "run/answers.json") == {"BEAR": {"P19": ANSWERS}}
    compare([str(tmp_path / "run")])
    shown = capsys.readouterr().out
    assert f"{results['mrr']:.2f} ({results['mrr_low']:.1f} to" in shown and "mrr_low" not in shown
    assert "| Paper: roberta-base" in shown and "16.4" in shown


def test_aliases_and_other_true_objects_never_count_against_a_fact(
    tiny_model, tmp_path, monkeypatch
):
    rows = [
        "Ann,is in,Oslo,",
        "Ann,is in,Rome,",
        "Bo,is in,Lima,rome",
        "Cy,is in,Bern,Berne",
        "Di,has,X,",
    ]
    (tmp_path / "a.csv").write_text("\n".join(["subject,relation,object,aliases", *rows]))
    monkeypatch.setattr(
        RankProbe, "scores", lambda _, __, prompts: [[-2, -1, -3, -3]] * len(prompts)
    )
    report = kgplm_jax.load(tiny_model).rank(tmp_path / "a.csv")
    found = [(line["subject"], line["prediction"], line["rank"]) for line in report.predictions]
    assert found == [("Ann", "Rome", 1), ("Bo", "Rome", 1), ("Cy", "Rome", 4)]
    assert report.results["a"]["chance"] == pytest.approx(100 * fmean([2 / 4, 2 / 4, 1 / 4]))
    assert report.skipped["a"]["no_false_answer"] == 1


def test_which_answers_are_true_and_which_are_left_out(tiny_distilbert, tmp_path):
    rows = [
        "Ann,Ann was born in ___.,Zürich",
        "Ann,Ann died in ___.,Oslo",
        "Bo,Bo is in ___.,Zurich",
    ]
    rows += [f"Cy,Cy is ___.,{'a ' * 300}", "Di,Di is in ___.,北京"]
    (tmp_path / "a.csv").write_text("\n".join(["subject,sentence,answer", *rows]), "utf-8")
    questions = files.read_questions(tmp_path / "a.csv", None, False)
    probe = RankProbe(questions, Pretrained.find(str(tiny_distilbert)), "statement")
    kept = probe.questions.sets["a"]
    assert {each.answers for each in kept} == {("Zürich", "Oslo", "Zurich", "北京")}
    assert [each.true for each in kept] == [(0, 2), (1,), (0, 2), (3,)]
    assert +probe.questions.skipped["a"] == {"too_long": 1} and "`北京`" in probe.notes[0]


def test_a_stopped_run_resumes_and_refuses_other_settings(tiny_model, tmp_path, monkeypatch):
    folder, scores, scored = save_bear(tmp_path / "BEAR"), RankProbe.scores, []
    monkeypatch.setitem(resumable._TOKENS_IN_A_PART, "cpu", 1000)

    def counted(probe, model, prompts):
        if len(scored) == stop:
            raise KeyboardInterrupt
        scored.append(len(prompts))
        return scores(probe, model, prompts)

    monkeypatch.setattr(RankProbe, "scores", counted)
    stop = 2
    with pytest.raises(KeyboardInterrupt):
        rank(tmp_path / "run", tiny_model, folder)
    with pytest.raises(UserError, match="holds another run: score was statement"):
        rank(tmp_path / "run", tiny_model, folder, score="span")
    stop = None
    resumed = rank(tmp_path / "run", tiny_model, folder)
    assert sum(scored) == 12
    assert rank(tmp_path / "whole", tiny_model, folder) == resumed
    assert read(tmp_path / "run/predictions.jsonl") == read(tmp_path / "whole/predictions.jsonl")


def test_bear_big_and_its_lite_subset(tmp_path):
    big = save_bear(tmp_path / "BEAR-big", listed=False)
    (first, *_) = files.read_questions(big, None, False).sets["BEAR-big"]
    assert first.answers == ("Oslo", "New York", "Rome")
    with pytest.raises(UserError, match=r"needs bear_lite_indices\.json"):
        files.read_questions(big, None, True)
    (tmp_path / "bear_lite_indices.json").write_text('{"P19": [2, 3]}')
    lite = files.read_questions(tmp_path, None, True).sets["BEAR-big-lite"]
    assert [(each.subject, each.answers) for each in lite] == [
        (x, ("Rome", "Oslo")) for x in ("Cy", "Di")
    ]
    save_bear(tmp_path / "BEAR")
    with pytest.raises(UserError, match="holds several sets"):
        files.read_questions(tmp_path, None, False)


def test_all_of_bear_is_read_and_is_its_own_lite_subset(real_data):
    whole = files.read_questions(real_data / "bear", None, False)
    facts = whole.sets["BEAR"]
    assert (len(facts), len({each.relation for each in facts})) == (7731, 60)
    assert 100 * fmean(len(each.true) / len(each.answers) for each in facts) == pytest.approx(
        4.7, abs=0.05
    )
    assert files.read_questions(real_data / "bear", None, True).sets == whole.sets
    small, large, other = (
        set(whole.sampled(*each).sets["BEAR"]) for each in [(9, 0), (40, 0), (9, 1)]
    )
    assert len(small) == 9 and small < large and small != other


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.txt", "Oslo\r\n\r\nParis, Texas \r\nOslo\r\n"),
        ("a.csv", '\ufeffMy list\nAnswer\nOslo\n"Paris, Texas"\n'),
        ("a.csv", "Relation;Answer\nIS IN;Oslo\n;\nis in;Paris, Texas\nhas;Rome\n"),
        ("a.json", '["Oslo", "Paris, Texas"]'),
        ("a.jsonl", '{"relation": "is in", "answers": ["Oslo", "Paris, Texas"]}'),
    ],
)
def test_a_list_of_answers_is_read_as_people_save_it(tmp_path, name, content):
    (tmp_path / name).write_bytes(content.encode())
    (tmp_path / "f.csv").write_text("subject,relation,object\nAnn,is in,oslo\nBo,is in,Lima\n")
    questions = files.read_questions(tmp_path / "f.csv", files.read_answers(tmp_path / name), False)
    assert [(each.answers, each.true) for each in questions.sets["f"]] == [
        (("Oslo", "Paris, Texas"), (0,))
    ]
    assert +questions.skipped["f"] == {"answer_not_listed": 1}


def test_mistakes_are_refused_before_any_work(tiny_model, tmp_path):
    folder = save_bear(tmp_path / "BEAR")
    (tmp_path / "one.csv").write_text("subject,relation,object\nAnn,is in,Oslo\n")
    (tmp_path / "long.csv").write_text(
        f"subject,relation,object\n{'Ann ' * 200},is,A\nBo,is,{'B ' * 200}\n"
    )
    for path, message in [("one.csv", "no_false_answer"), ("long.csv", "too_long")]:
        with pytest.raises(UserError, match=f"No fact in .* can be asked .*{message}"):
            rank(tmp_path / "run", tiny_model, tmp_path / path)
    for file, content, message in [
        (
            "P19.jsonl",
            '{"sub_label": "Ann", "answer_idx": 9}',
            "line 1: answer_idx must be from 0 to 3",
        ),
        ("P19.jsonl", '{"obj_label": "Oslo"}', "line 1: a label is missing"),
        (
            "metadata_relations.json",
            json.dumps({"P20": {"templates": []}}),
            "No given file is a relation",
        ),
        ("metadata_relations.json", "{", "is not in BEAR's format"),
    ]:
        (folder / file).write_text(content)
        with pytest.raises(UserError, match=message):
            rank(tmp_path / "run", tiny_model, folder)
    assert not (tmp_path / "run").exists()
    with pytest.raises(UserError, match="score cannot be 'best'"):
        kgplm_jax.load(tiny_model).rank(folder, score="best")


def test_an_interval_is_wilsons_and_covers_the_mean_of_correlated_templates():
    for right, count in [(0, 9), (3, 9), (9, 9), (1, 1)]:
        interval = binomtest(right, count).proportion_ci(method="wilson")
        ours = Estimate.of_shares([n < right for n in range(count)])
        assert ours[1:] == pytest.approx([100 * each for each in interval], abs=0.01)
    draws = np.random.default_rng(0)
    samples = draws.binomial(3, draws.beta(0.2, 0.8, (2000, 60))) / 3
    covered = fmean(each.low <= 20 <= each.high for each in map(Estimate.of_shares, samples))
    assert covered == pytest.approx(0.95, abs=0.02)
