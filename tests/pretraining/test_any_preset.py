"""Span masking, the retention keys and the scores of the start, with a paper's preset."""

import jax
import numpy as np
import pytest
import safetensors.numpy

from kgplm_jax.main import main
from kgplm_jax.pretraining.masking import select_spans
from tests.runs import exported_weights, logged, mistake, read


def test_spans_are_masked_whole_within_the_budget_and_one_of_each_text_stays_visible():
    span_ids = np.array([-1, 0, 0, -1, 1, 2, 2, 2, -1, -1, 3, -1, -1, 4, 5, 5, -1, -1, -1, -1])
    segments = np.array([1] * 9 + [2] * 3 + [3] * 5 + [0] * 3)
    keys = jax.random.split(jax.random.key(0), 400)
    select = jax.jit(jax.vmap(select_spans, (0, None, None, None, None)), static_argnums=(3, 4))
    for ratio in (1.0, 0.2):
        chosen = np.asarray(select(keys, span_ids, segments, ratio, 0.5))
        spans = np.stack([chosen[:, span_ids == n].all(1) for n in range(6)], 1)
        assert (chosen == (spans[:, span_ids] & (span_ids >= 0))).all()
        assert (chosen.sum(1) <= 20 * ratio).all() and spans.any(0).all() and spans.any(1).all()
        if ratio == 1:
            assert set(spans[:, :3].sum(1)) == {1, 2} and spans[:, 3].all()
            assert (spans[:, 4:].sum(1) == 1).all()


@pytest.mark.slow
def test_a_papers_preset_is_measured_before_it_starts(finished):
    before, after = read(finished / "before.json"), read(finished / "results.json")
    assert before["validation"].keys() == after["validation"].keys()
    assert before["validation"]["loss"] > after["validation"]["loss"]
    assert logged(finished, "step")[0] == 1


@pytest.mark.slow
def test_the_keys_work_with_a_discriminator_and_damage_is_reported(
    flags, tiny_model, sample_corpus, tmp_path, capsys
):
    (tmp_path / "general.txt").write_text("They ran over a hill. It rained.")
    keys = {"trainable": "mlp", "protected_directions": 4, "replay_weight": 0.01, "mix": 0.9}
    own = {f"retention.{key}": value for key, value in keys.items()}
    own |= {"passages.split": True, "data.general_path": tmp_path / "general.txt"}
    own |= {"train.steps": 6, "train.learning_rate": 0.3, "probe.general": True}
    workdir = tmp_path / "run"
    main(flags(workdir, **own))
    start = safetensors.numpy.load_file(tiny_model / "model.safetensors")
    changed = [
        name for name, now in exported_weights(workdir).items() if (now != start[name]).any()
    ]
    assert len(changed) == 4 and (workdir / "export/discriminator.safetensors").exists()
    assert len(logged(workdir, "replay_loss")) == 6
    before, after = (read(workdir / name) for name in ("before.json", "results.json"))
    assert "replay_loss" not in after["validation"]
    rise = after["general_text"]["masked_lm_loss"] - before["general_text"]["masked_lm_loss"]
    assert ("the loss on general_text rose" in capsys.readouterr().out) == (rise > 0.25)

    (tmp_path / "general.txt").write_text("Other words.")
    assert "other content" in mistake(flags(workdir, **own))
    same = {"data.general_path": sample_corpus, "data.eval_path": sample_corpus}
    assert "replayed text cannot show forgetting" in mistake(flags(tmp_path / "new", **own | same))
