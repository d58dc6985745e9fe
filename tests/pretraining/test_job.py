"""The whole job, through the command line."""

import json
import shutil
import subprocess
import sys

import filelock
import numpy as np
import pytest
import transformers

import kgplm_jax
from data_prep.__main__ import main as data_prep
from kgplm_jax.huggingface import weights
from kgplm_jax.huggingface.pretrained import Pretrained
from kgplm_jax.inference import fill_mask, masked_texts
from kgplm_jax.main import main
from kgplm_jax.training.trainer import Trainer
from tests.runs import ended, exported_weights, logged, mistake, start

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def interrupted(flags, tmp_path_factory):
    """Stopped by Ctrl-C in step 9: the checkpoint is of step 5, and the log goes further."""
    workdir, train = tmp_path_factory.mktemp("interrupted"), Trainer.train

    def train_until_nine(self, state, batch):
        if state.step == 8:
            raise KeyboardInterrupt
        return train(self, state, batch)

    with pytest.MonkeyPatch.context() as patch, pytest.raises(SystemExit, match="130"):
        patch.setattr(Trainer, "train", train_until_nine)
        main(flags(workdir))
    assert logged(workdir, "step") == list(range(1, 8))
    return workdir


@pytest.fixture(scope="module")
def other_corpus(tiny_model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("other")
    (folder / "text.txt").write_text("A few words about Oslo.")
    return kgplm_jax.build_corpus(
        folder / "text.txt", folder / "corpus", tokenizer=tiny_model, length=48
    )


def test_a_run_leaves_its_files(finished):
    assert json.loads((finished / "config.json").read_text())["train"]["steps"] == 12
    assert logged(finished, "step") == list(range(1, 13))
    for key in ("generator_span_accuracy", "generator_other_accuracy", "discriminator_span_auc"):
        assert len(logged(finished, key)) == 12
    assert np.mean(logged(finished, "discriminator_span_auc")) == pytest.approx(50, abs=15)
    assert max(logged(finished, "generator_other_accuracy")) > 1  # in percent, not as a share
    first, last = logged(finished, "validation/loss")
    assert json.loads((finished / "results.json").read_text())["validation"]["loss"] == last < first
    assert any((finished / "tensorboard").glob("events.out.tfevents.*"))
    assert sorted(path.name for path in (finished / "checkpoints").iterdir()) == ["10", "12"]
    assert (finished / "export" / "discriminator.safetensors").exists()


def test_fill_mask_on_the_export_answers_as_the_traced_run_did(flags, tmp_path, monkeypatch):
    trained, export = [], weights.export
    monkeypatch.setattr(
        weights,
        "export",
        lambda model, *a, **k: (trained.append(model), export(model, *a, **k)),
    )
    main(flags(tmp_path, train__profile_step=3))
    assert any((tmp_path / "tensorboard").rglob("*.xplane.pb"))
    pipeline = transformers.pipeline("fill-mask", model=str(tmp_path / "export"))
    theirs = pipeline("Orla Venmark was born in <mask>.")
    asked = masked_texts.with_masks(pipeline.tokenizer, [("Orla Venmark was born in ", (0,), ".")])
    (ours,) = fill_mask.fill(
        trained[0], asked, np.ones(len(pipeline.tokenizer), bool), top=5
    ).values()
    assert ours.best[0].tolist() == [each["token"] for each in theirs]
    np.testing.assert_allclose(ours.probabilities[0], [each["score"] for each in theirs], rtol=1e-4)


def test_the_same_command_resumes_bit_for_bit(flags, finished, interrupted, tmp_path, capsys):
    workdir = shutil.copytree(interrupted, tmp_path / "moved")
    with (workdir / "metrics.jsonl").open("a") as file:
        file.write('{"step": 8, "lo')
    main(flags(workdir))
    assert "Resuming after step 5" in capsys.readouterr().err
    assert logged(workdir, "step") == list(range(1, 13))
    assert logged(workdir, "loss") == logged(finished, "loss")
    np.testing.assert_equal(exported_weights(workdir), exported_weights(finished))


def test_a_finished_run_is_not_trained_further(flags, finished, tmp_path):
    workdir = shutil.copytree(finished, tmp_path / "run")
    shutil.rmtree(workdir / "export")
    main(flags(workdir))
    for name in ("metrics.jsonl", "results.json", "export/model.safetensors"):
        assert (workdir / name).read_bytes() == (finished / name).read_bytes()


def test_a_checkpoint_opens_on_fewer_devices_without_pytorch(flags, finished, tmp_path):
    main(flags(tmp_path, mesh__fsdp=4))
    shutil.rmtree(tmp_path / "checkpoints" / "12")
    assert "Resuming after step 10" in ended(start(flags(tmp_path), devices=1))
    np.testing.assert_allclose(logged(tmp_path, "loss"), logged(finished, "loss"), rtol=1e-3)


@pytest.mark.parametrize("preset", ["kgplm_pipeline", "kgplm_two_tower"])
def test_both_losses_fall_on_a_real_dump(flags, tiny_model, real_data, tmp_path, preset):
    dump = real_data / "wikipedia" / "enwiki-2020-machine-learning.xml.bz2"
    options = ["--length=48", "--validation-share=0", "--workers=1", f"--tokenizer={tiny_model}"]
    data_prep(["wikipedia", str(dump), "--out", str(tmp_path / "corpus"), *options])
    changes = {"train__steps": 30, "train__checkpoint_every": 30, "train__learning_rate": 1e-2}
    main(flags(tmp_path, preset, data__path=tmp_path / "corpus", **changes))
    for key in ("generator_loss", "discriminator_loss"):
        losses = logged(tmp_path, key)
        assert np.mean(losses[-5:]) < 0.95 * np.mean(losses[:5])


def test_a_loss_that_is_not_finite_stops_the_run_before_a_checkpoint(flags, tiny_model, tmp_path):
    source = Pretrained.find(str(tiny_model))
    model = weights.load(source)
    model.lm_head.bias.get_value()[7] = np.nan
    weights.export(model, source, tmp_path / "broken", discriminator=False)
    message = mistake(flags(tmp_path, model__name=tmp_path / "broken", train__checkpoint_every=1))
    assert "not finite at step 1" in message
    assert not any((tmp_path / "checkpoints").iterdir())


def test_a_mistake_is_reported_before_jax_loads(flags, tmp_path):
    command = [sys.executable, "-X", "importtime", "-m", "kgplm_jax.main"]
    done = subprocess.run(
        [*command, *flags(tmp_path, data__path="absent")], capture_output=True, text=True
    )
    assert done.returncode == 1
    assert done.stderr.splitlines()[-1].startswith("error: absent does not exist")
    assert "Traceback" not in done.stderr
    assert " jax\n" not in done.stderr


def test_another_runs_folder_is_refused_by_the_key_that_differs(flags, finished):
    before = (finished / "config.json").read_bytes()
    assert "train.learning_rate was 0.003" in mistake(flags(finished, train__learning_rate=1e-3))
    assert "objective.scheme was pipeline" in mistake(flags(finished, "kgplm_two_tower"))
    assert (finished / "config.json").read_bytes() == before


def test_another_corpus_under_the_same_name_is_refused(flags, finished, other_corpus):
    assert "data.path had other content" in mistake(flags(finished, data__path=other_corpus))


def test_a_folder_in_use_or_with_files_of_our_names_is_refused(flags, finished, tiny_model):
    with filelock.FileLock(finished / ".lock"):
        assert "in use by another run" in mistake(flags(finished))
    assert "holds files that a run would overwrite" in mistake(flags(tiny_model))


def test_help_lists_presets_and_keys(capsys):
    main(["--help"])
    assert "kgplm_two_tower" in capsys.readouterr().out
    main(["--config=kgplm_two_tower", "--config.train.steps", "7", "--help"])
    shown = capsys.readouterr().out
    assert "objective.scheme=two_tower" in shown
    assert "train.steps=7" in shown


def test_a_key_without_effect_is_pointed_out(capsys):
    main(["--config=wklm", "--config.objective.replace_ratio=0.3", "--help"])
    shown, warnings = capsys.readouterr()
    idle = [line.split("=")[0].strip() for line in shown.splitlines() if "(no effect here)" in line]
    assert sum(key.startswith("objective.") for key in idle) == 5
    assert {"objective.replace_ratio", "retention.replay_ratio"} <= set(idle) and len(idle) == 7
    assert "objective.replace_ratio has no effect" in warnings


@pytest.mark.parametrize(
    ("preset", "has_head"), [("wklm", False), ("roberta_plus", False), ("discriminator_only", True)]
)
def test_other_objectives_train_validate_elsewhere_and_export(
    flags, other_corpus, tmp_path, preset, has_head
):
    main(flags(tmp_path, preset, data__eval_path=other_corpus))
    assert np.mean(logged(tmp_path, "loss")[-3:]) < np.mean(logged(tmp_path, "loss")[:3])
    assert len(logged(tmp_path, "validation/loss")) == 2
    assert (tmp_path / "export" / "discriminator.safetensors").exists() == has_head
    _, found = transformers.AutoModelForMaskedLM.from_pretrained(
        tmp_path / "export", output_loading_info=True
    )
    assert not any(found.values())


def test_a_second_export_keeps_the_users_files_and_earlier_scores(
    flags, finished, tmp_path, monkeypatch
):
    workdir = shutil.copytree(finished, tmp_path / "run")
    (workdir / "export" / "README.md").write_text("My model card")
    (workdir / "results.json").write_text('{"Probed": {"p_at_1": 5}}')
    monkeypatch.setenv("HOME", str(tmp_path))
    main(flags("~/run"))
    assert (workdir / "export" / "README.md").read_text() == "My model card"
    assert len({file.stat().st_mode for file in (workdir / "export").iterdir()}) == 1
    assert list(json.loads((workdir / "results.json").read_text())) == ["Probed", "validation"]


def test_damaged_or_deleted_checkpoints_are_named(flags, finished, tmp_path):
    workdir = shutil.copytree(finished, tmp_path / "run")
    files = [file for file in (workdir / "checkpoints" / "12").rglob("*") if file.is_file()]
    max(files, key=lambda file: file.stat().st_size).write_bytes(b"cut")
    assert "checkpoints/12 cannot be read" in mistake(flags(workdir))
    shutil.rmtree(workdir / "checkpoints")
    assert "finished run without its checkpoints" in mistake(flags(workdir))
    assert logged(workdir, "step") == list(range(1, 13))
