import dataclasses
import subprocess
import sys
from pathlib import Path

import pytest
import transformers

import kgplm_jax

MARKUP = r"<script>[/b]&$\x$"


@pytest.fixture(scope="module")
def model(tiny_checker):
    return kgplm_jax.load(tiny_checker)


def test_importing_the_package_imports_nothing_heavy():
    program = "import sys, kgplm_jax; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert not {"jax", "numpy", "transformers", "matplotlib", "rich"} & set(modules)


def test_every_public_name_exists_and_is_documented():
    page = (Path(__file__).parents[2] / "docs/python.md").read_text()
    assert [n for n in kgplm_jax.__all__ if f"`{n}" not in page or not getattr(kgplm_jax, n)] == []


def test_fill_agrees_with_the_fill_mask_pipeline(model, tiny_checker):
    pipeline = transformers.pipeline("fill-mask", str(tiny_checker))
    everything = pipeline("Ann lives in<mask>.", top_k=len(pipeline.tokenizer))
    ordinary = [x for x in everything if x["token"] not in pipeline.tokenizer.all_special_ids]
    theirs, total = ordinary[:5], sum(each["score"] for each in ordinary)
    words, chances = zip(*model.fill("Ann lives in [MASK]."), strict=True)
    assert list(words) == [each["token_str"].strip() for each in theirs]
    assert chances == pytest.approx([each["score"] / total for each in theirs], rel=1e-4)
    for text in ("No gap.", "<mask> and <mask>", "word " * 200 + "<mask>"):
        with pytest.raises(kgplm_jax.UserError, match="The text has"):
            model.fill(text)


def test_users_text_stays_text_in_html_and_charts(model):
    report = model.probe({f"[X] {MARKUP} [Y]": {MARKUP: "Oslo"}})
    report = dataclasses.replace(report, model=MARKUP)
    tables = report, report.by_relation(), kgplm_jax.side_by_side(report, report)
    for shown in (*tables, model.check(MARKUP, threshold=1), model.check(MARKUP, threshold=0)):
        page = shown._repr_mimebundle_(None, None)["text/html"]
        assert "&lt;script&gt;[/b]&amp;" in page and "<script" not in page
    assert MARKUP in str(report)
    assert kgplm_jax.chart(report)._repr_png_().startswith(b"\x89PNG")


def test_the_chart_has_a_bar_for_each_run_and_relation(model):
    first = model.probe({"[X] in [Y]": {"Ann": "Oslo"}, "[X] of [Y]": {"Bo": "Rome"}})
    second = model.probe({"[X] in [Y]": {"Ann": "Oslo"}})
    for row, value in zip(first.relations + second.relations, (10, 30, 20), strict=True):
        row.p_at_1 = value
    (axes,) = kgplm_jax.chart(first, second).axes
    labels = [label.get_text()[-10:] for label in axes.get_yticklabels()]
    bars = [(labels[round(bar.get_center()[1])], bar.get_width()) for bar in axes.patches]
    assert bars == [("[X] in [Y]", 10), ("[X] of [Y]", 30), ("[X] in [Y]", 20)]


def test_a_missing_text_raises_and_does_not_exit(tmp_path):
    with pytest.raises(kgplm_jax.UserError, match=r"missing\.txt"):
        kgplm_jax.build_corpus(tmp_path / "missing.txt", tmp_path / "corpus")
