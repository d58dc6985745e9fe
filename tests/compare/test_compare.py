import json
import shutil
import subprocess
import sys

import msgspec
import pytest
from markdown_it import MarkdownIt

from kgplm_jax.compare.__main__ import main
from kgplm_jax.jobs import JOBS
from kgplm_jax.reporting import published

FIVE = ["NewsQA", "TriviaQA-web", "SearchQA", "HotpotQA", "NaturalQuestionsShort"]


@pytest.fixture
def save(tmp_path):
    """Writes a finished run with its job's real settings."""

    def write(folder, job, results, **settings):
        config = msgspec.to_builtins(msgspec.convert(settings, JOBS[job]))
        folder = tmp_path / folder
        folder.mkdir()
        (folder / "config.json").write_text(json.dumps({"format_version": 1, **config}))
        (folder / "results.json").write_text(json.dumps(results))
        return folder

    return write


@pytest.fixture
def single(save):
    def write(folder, name, f1, **settings):
        results = {name: em_f1(f1), f"{name}/selection": em_f1(1), f"{name}/whole": {"f1": 2.0}}
        return save(folder, "qa", results, select="half", **settings)

    return write


@pytest.fixture
def compare(capsys):
    """What a Markdown reader sees: `{title: [{column: cell}]}`, and the notes."""

    def run(*arguments):
        main([str(each) for each in arguments])
        tokens = MarkdownIt().enable(["table", "strikethrough"]).parse(capsys.readouterr().out)
        grids, notes = {}, ""
        for before, token in zip([None, *tokens], tokens, strict=False):
            if token.type == "tr_open":
                next(reversed(grids.values())).append([])
            elif token.type == "inline":
                assert [child.type for child in token.children] == ["text"]
                text = token.children[0].content
                if before.type == "heading_open":
                    grids[text] = []
                elif before.type == "paragraph_open":
                    notes += f"{text}\n"
                else:
                    next(reversed(grids.values()))[-1].append(text)
        return {
            title: [dict(zip(header, row, strict=True)) for row in body]
            for title, (header, *body) in grids.items()
        }, notes

    return run


def em_f1(f1, questions=100):
    return {"exact_match": f1 - 10.0, "f1": float(f1), "questions": questions}


def only(tables):
    (rows,) = tables.values()
    return {next(iter(row.values())): row for row in rows}


def test_sets_fill_a_row_and_seeds_give_a_spread(single, compare):
    runs = [
        single(f"{name}-{seed}", name, 70 + at + seed, seed=seed, train={"learning_rate": at + 1})
        for at, name in enumerate(FIVE)
        for seed in range(3)
    ]
    rows = only(compare(*runs, single("squad", "SQuAD-dev", 10))[0])
    ours = rows["roberta-base"]
    assert ours["NewsQA F1"] == "71.00 ± 1.00 (n=3)"
    assert ours["NaturalQA EM"] == "65.00 ± 1.00 (n=3)"
    assert (ours["Avg. F1"], ours["SQuAD F1"]) == ("73.00 ± 1.00 (n=3)", "10.00")
    assert rows["Paper: KgPLM_P (5 epochs)"]["NewsQA EM"] == "57.30"
    ablation = rows["Paper: KgPLM_P w/o L_Gen"]
    assert (ablation["Avg. EM"], ablation["Avg. F1"]) == ("-", "79.01")
    assert only(compare(*runs[1:])[0])["roberta-base"]["Avg. F1"] == "73.10"
    assert only(compare(*runs[3:])[0])["roberta-base"]["Avg. F1"] == "-"


def test_the_papers_averages_agree_with_its_sets():
    for figures in (*published.SINGLE_EM.values(), *published.SINGLE_F1.values()):
        mean = sum(float(figures[name]) for name in published.SINGLE_SETS) / 5
        digits = len(figures["Avg."].partition(".")[2])
        assert mean == pytest.approx(float(figures["Avg."]), abs=10**-digits)


def test_unlike_runs_are_not_averaged_silently(single, compare, tmp_path):
    single("lr=1", "NewsQA", 70, train={"learning_rate": 1e-5, "log_every": 1})
    single("lr=2", "NewsQA", 72, seed=1, train={})
    rows = only(compare(tmp_path / "lr=1", tmp_path / "lr=2")[0])
    assert rows["roberta-base (train.learning_rate=1e-05)"]["NewsQA F1"] == "70.00"
    assert rows["roberta-base (train.learning_rate=2e-05)"]["NewsQA F1"] == "72.00"
    tables, notes = compare(f"λ=1={tmp_path}/lr=*")
    assert only(tables)["λ=1"]["NewsQA F1"] == "71.00 ± 1.41 (n=2)"
    assert "λ=1 is over runs that differ in train.learning_rate." in notes
    _, notes = compare(tmp_path / "lr=2", single("again", "NewsQA", 73, seed=1, train={}))
    assert "do not differ in their seed" in notes


def test_grids_with_other_winners_are_seeds(single, compare):
    runs = [
        single(f"{seed}", "NewsQA", 70, seed=seed, grid={"run": True}, train={"batch_size": seed})
        for seed in (16, 32)
    ]
    assert only(compare(*runs)[0])["roberta-base"]["NewsQA F1"] == "70.00 ± 0.00 (n=2)"


def test_a_run_counts_once(single, compare, tmp_path):
    run = single("run", "NewsQA", 70)
    copy = shutil.copytree(run, tmp_path / "copy")
    assert only(compare(run, f"{run}/../run/", copy)[0])["roberta-base"]["NewsQA F1"] == "70.00"
    rows = only(compare(run, f"mine={run}", f"mine={run}")[0])
    assert [name for name in rows if not name.startswith("Paper: ")] == ["mine"]


def test_lama_has_the_sets_as_rows(save, compare):
    results = {"T-REx": {"p_at_1": 21.67, "facts": 29503}, "T-REx*": {"p_at_1": 5.2, "facts": 9}}
    own = {"Mine": {"p_at_1": 50.0, "facts": 2}}
    tables, notes = compare(save("run", "lama", results | own, ranking={"stop_words": "keep"}))
    rows = {row["Set"]: row for row in tables["LAMA: P@1 (Table 3)"]}
    assert (rows["T-REx"]["roberta-base"], rows["T-REx"]["Paper: KgPLM_T"]) == ("21.67", "31.1")
    assert (rows["T-REx*"]["roberta-base"], rows["Google-RE"]["roberta-base"]) == ("5.20", "-")
    assert "ranking.stop_words=keep, unlike the paper" in notes
    assert "9 facts in T-REx*, where the paper has 4,514" in notes
    assert "29,503" not in notes
    assert tables["Scores of lama"] == [
        {"Model": "roberta-base", "Set": "Mine", "p_at_1": "50.00", "facts": "2"}
    ]


def test_combine_is_pooled_and_squad2_has_both_thresholds(save, compare):
    sets = {name: em_f1(70) for name in [*FIVE, "SQuAD"]}
    combine = save("combine", "qa", sets | {"mean": em_f1(70), "pooled": em_f1(80, 58221)})
    best = {"best_exact_match": 75.0, "best_f1": 85.0, "best_f1_threshold": -1.0}
    squad2 = save("squad2", "qa", {"dev-v2.0": em_f1(83, 11873) | best}, select="last")
    own = save("own", "qa", {"a": em_f1(20), "b": em_f1(40), "pooled": em_f1(30)})
    tables, notes = compare(combine, squad2, f"own={own}")
    first, second, *_ = tables["MRQA-combine (Table 6)"]
    assert first == {"Model": "roberta-base", "EM": "70.00", "F1": "80.00"}
    assert second == {"Model": "Paper: RoBERTa-base†", "EM": "-", "F1": "82.98"}
    first, *_, last = tables["SQuAD 2.0 (Table 10)"]
    assert (first["F1"], first["Best F1"], last["F1"]) == ("83.00", "85.00", "84.3")
    assert [row["Set"] for row in tables["Scores of qa"]] == [*sets, "mean", "a", "b", "pooled"]
    assert "do not compare" not in notes


def test_gpt_has_a_table_for_each_task(save, compare):
    def tuned(task, seed, **metrics):
        results = {"dev": metrics | {"examples": 872}}
        return save(f"{task}{seed}", "gpt_finetune", results, seed=seed, data={"task": task})

    nan = float("nan")
    sst2 = tuned("sst2", 0, accuracy=90.0), tuned("sst2", 1, accuracy=92.0)
    tables, _ = compare(
        *sst2, tuned("similarity", 0, pearson=nan), tuned("similarity", 1, pearson=nan)
    )
    ours, theirs = tables["Scores of gpt_finetune on sst2"]
    assert (ours["accuracy"], ours["examples"]) == ("91.00 ± 1.41 (n=2)", "872")
    assert (theirs["Model"], theirs["accuracy"]) == ("Paper: GPT, fine-tuned", "91.3")
    (diverged,) = tables["Scores of gpt_finetune on similarity"]
    assert diverged["pearson"].startswith("nan")


def test_users_text_stays_text(save, compare):
    text = r"a|b \| *c* _d_ __e__ `f` <b> [g](h) ~~i~~ &amp; 東京 \ #"
    results = {text: {text: 1.0}}
    run = save(
        "run", "gpt_zero_shot", results, model={"name": f"{text}\n\x1b"}, data={"task": text}
    )
    assert compare(run)[0] == {
        f"Scores of gpt_zero_shot on {text}": [{"Model": text, "Set": text, text: "1.00"}]
    }


@pytest.mark.parametrize(
    ("file", "content", "message"),
    [
        ("results.json", None, "run has no results.json, so it is not finished"),
        ("results.json", b'{"NewsQA": {"f1', "results.json is damaged"),
        ("results.json", b'{"NewsQA": {"f1": "high"}}', "results.json is damaged"),
        ("results.json", b"{}", "scored nothing"),
        ("config.json", None, "run is not a run"),
        ("config.json", b'{"model_type": "roberta"}', "run is not a run"),
        ("config.json", b"\xff\x00\x80", "config.json is damaged"),
        ("config.json", b"[]", "config.json is damaged"),
        ("config.json", b'{"format_version": 1}', "config.json is damaged"),
        ("config.json", b'{"format_version": 99}', "newer format 99"),
    ],
)
def test_a_bad_folder_is_named(single, capsys, file, content, message):
    good, run = single("good", "NewsQA", 70), single("run", "NewsQA", 70)
    (run / file).unlink()
    if content is not None:
        (run / file).write_bytes(content)
    with pytest.raises(SystemExit, match=message):
        main([str(good), str(run)])
    assert not capsys.readouterr().out


@pytest.mark.parametrize("argument", ["", "name=", "{}/none", "name={}/none*"])
def test_a_missing_folder_is_named(tmp_path, argument):
    with pytest.raises(SystemExit, match="no such folder"):
        main([argument.format(tmp_path)])


def test_the_command_needs_no_jax(single):
    code = "import sys, kgplm_jax.compare.__main__ as m; m.main(); assert 'jax' not in sys.modules"
    command = [sys.executable, "-c", code, single("run", "NewsQA", 70)]
    assert b"70.00" in subprocess.run(command, check=True, capture_output=True).stdout
