import json

import numpy as np
import pytest
import transformers
from msgspec.structs import asdict, replace
from scipy import stats

from benchmarks.downstream import names, recipes, report, tasks
from kgplm_jax import presets


def test_one_tasks_interval_is_that_of_the_paired_t_test():
    ours, theirs = np.random.default_rng(0).normal(70, 2, (2, 5))
    scores = {"a": dict(enumerate(ours)), "b": dict(enumerate([*theirs, 0]))}
    mean, margin = report.gain([scores], "a", "b")
    expected = stats.ttest_rel(ours, theirs).confidence_interval()
    assert (mean - margin, mean + margin) == pytest.approx(expected)
    assert report.gain([scores, scores], "a", "b")[1] < margin / 2**0.5


@pytest.mark.parametrize("task", tasks.TASKS[1:])
def test_no_test_sentence_is_trained_on(real_data, task, tmp_path):
    def bare(file):
        texts = (json.loads(line)["text"] for line in file.read_text().splitlines())
        return {"".join(filter(str.isalnum, text)) for text in texts}

    text = tasks.write_text(real_data, task, tmp_path / "text.jsonl")
    tasks.write_labelled(real_data, task, 0, tmp_path)
    assert bare(tmp_path / "train.jsonl") <= bare(text)
    assert len(bare(text)) > 1000 and not bare(text) & bare(tmp_path / "test.jsonl")


def test_the_right_tags_give_back_nearly_all_names(real_data):
    tokenizer = transformers.AutoTokenizer.from_pretrained("distilroberta-base")
    abstracts = tasks.abstracts(real_data, "dev")[:40]
    windows = [each for abstract in abstracts for each in names.windows(abstract, tokenizer)]
    assert names.f1(set().union(*(names.decode(x, x.tags) for x in windows)), abstracts) > 98


@pytest.mark.parametrize("rows", [1200, 2300])
def test_adapt_is_the_recipe_that_the_benchmark_measures(rows):
    recipe = recipes.RECIPES["mlm-40"]
    flags = presets.read_flags(recipe.arguments, prefix="--")
    measured = presets.load(recipe.preset, flags)
    ours = presets.load("adapt").for_rows(rows, 128, 6, False)
    assert asdict(ours.objective) | {"masking": "k_mask"} == asdict(measured.objective)
    assert replace(ours.model, name="roberta-base") == measured.model
    for key in set(measured.train.__struct_fields__) - {"epochs", "keep_checkpoints"}:
        assert getattr(ours.train, key) == getattr(measured.train, key), key
