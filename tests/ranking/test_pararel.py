import itertools
import json
from statistics import fmean

import pytest
import transformers

import kgplm_jax
from data_prep.common.errors import UserError
from data_prep.facts.files import read_facts
from kgplm_jax.huggingface.pretrained import Pretrained
from kgplm_jax.ranking import files
from kgplm_jax.ranking.pararel import ParaRelProbe
from tests.runs import read

PATTERNS = {
    "P19": ["[X] was born in [Y].", "[Y] is the city of [X].", "[X] is near [Y] ."],
    "P20": ["[X] stayed in [Y].", "[X] ran over [Y]."],
    "P47": ["[X] is near [Y].", "[Y] is near [X]."],
    "P1001": ["[X] is in [Y]."],
}
PAIRS = {
    "P19": [("Ann", "Oslo"), ("Bo", "Rome"), ("Cy", "Oslo"), ("Di", "Lima"), ("Ed", "New York")],
    "P20": [("Ann", "Paris"), ("Bo", "Cairo")],
    "P47": [("Ann", "Paris"), ("Bo", "Cairo")],
    "P1001": [("Ann", "Paris")],
}


@pytest.fixture
def settings(tiny_model, save_facts, tmp_path):
    (tmp_path / "patterns").mkdir()
    for relation, patterns in PATTERNS.items():
        lines = (json.dumps({"pattern": each, "lemma": "x"}) for each in patterns)
        (tmp_path / f"patterns/{relation}.jsonl").write_text("\n".join(lines))
    facts = save_facts({f"TREx/{relation}": pairs for relation, pairs in PAIRS.items()})
    return {"model.name": tiny_model, "data.path": facts, "data.templates": tmp_path / "patterns"}


def test_the_scores_are_the_papers_over_the_fill_mask_pipeline(settings, tiny_model, tmp_path):
    fill, expected = transformers.pipeline("fill-mask", model=tiny_model), []
    for relation in ("P19", "P20"):
        pairs = [pair for pair in PAIRS[relation] if " " not in pair[1]]
        targets, scores = list({f" {answer}" for _, answer in pairs}), []
        for subject, answer in pairs:
            texts = (x.replace("[X]", subject).replace("[Y]", "<mask>") for x in PATTERNS[relation])
            chosen = [fill(text, targets=targets)[0]["token_str"].strip() for text in texts]
            same = fmean(a == b for a, b in itertools.permutations(chosen, 2))
            scores.append((chosen[0] == answer, same, set(chosen) == {answer}))
        expected.append(list(map(fmean, zip(*scores, strict=True))))
    results = kgplm_jax.run("pararel", tmp_path / "run", settings)
    ours = [
        results["T-REx"][key] / 100 for key in ("accuracy", "consistency", "consistent_accuracy")
    ]
    assert ours == pytest.approx(list(map(fmean, zip(*expected, strict=True))))
    assert [results["T-REx"][key] for key in ("facts", "relations", "majority")] == pytest.approx(
        [6, 2, 50]
    )
    assert results["T-REx N-M"]["facts"] == 2
    assert read(tmp_path / "run/skipped.json") == {
        "T-REx": {"several_tokens": 1, "no_paraphrases": 1}
    }
    report = kgplm_jax.load(tiny_model).pararel(settings["data.path"], settings["data.templates"])
    assert report.results == results and "Consistency" in repr(report)


def test_templates_may_be_one_table(settings, tmp_path):
    rows = [f"{relation.lower()};{each}" for relation, own in PATTERNS.items() for each in own]
    (tmp_path / "all.csv").write_text("\r\n".join(["Relation;Template", *rows]))
    assert files.read_templates(tmp_path / "all.csv") == files.read_templates(
        settings["data.templates"]
    )
    (tmp_path / "born.txt").write_text("\n".join(PATTERNS["P19"]))
    with pytest.raises(UserError, match="Name each file of templates after its relation"):
        kgplm_jax.run(
            "pararel", tmp_path / "run", settings | {"data.templates": tmp_path / "born.txt"}
        )


@pytest.mark.slow
def test_the_majority_baseline_is_the_papers(real_data):
    facts, templates = (
        read_facts(real_data / "lama/TREx"),
        files.read_templates(real_data / "pararel"),
    )
    assert (len(templates), sum(map(len, templates.values()))) == (39, 329)
    asked = ParaRelProbe(facts, templates, Pretrained.find("roberta-base")).questions.sets["T-REx"]
    groups = itertools.groupby(asked, lambda each: each.relation)
    shares = [fmean(each.majority in each.true for each in own) for _, own in groups]
    assert len(shares) == 31 and 100 * fmean(shares) == pytest.approx(23.1, abs=0.3)
