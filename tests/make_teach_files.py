"""Writes a finished and an unfinished `teach` run: `python -m tests.make_teach_files FOLDER`.

`tests/format_1_teach` is its output at commit 7c8142a, and `tests/format_1_statements` at 24e153b.
They never change. The text is the demo's model-written sample, and the model `format_1/start`.
"""

import contextlib
import shutil
import sys
from pathlib import Path
from unittest import mock

import kgplm_jax
from kgplm_jax.training.trainer import Trainer

START = Path(__file__).absolute().parent / "format_1/start"
SETTINGS = {"model.name": "start", "data.path": "documents", "model.dtype": "float32"}
SETTINGS |= {"train.steps": 4, "train.checkpoint_every": 2, "train.learning_rate": 1e-2}
SETTINGS |= {"retention.mix": 0.5, "probe.general": False, "probe.quiz": False}


def main(folder):
    def until_step_3(trainer, state, batch, train=Trainer.train):
        if int(state.step) == 3:
            raise KeyboardInterrupt
        return train(trainer, state, batch)

    (folder / "documents").mkdir(parents=True)
    shutil.copy(kgplm_jax.SAMPLE_DOCUMENTS / "halcyra.txt", folder / "documents")
    with contextlib.chdir(folder):
        shutil.copytree(START, "start")
        kgplm_jax.run("teach", "finished", SETTINGS)
        with (
            mock.patch.object(Trainer, "train", until_step_3),
            contextlib.suppress(KeyboardInterrupt),
        ):
            kgplm_jax.run("teach", "unfinished", SETTINGS)
        for spare in "start", "finished/tensorboard", "unfinished/tensorboard":
            shutil.rmtree(spare)
        for spare in (*Path().glob("*/.lock"), Path("finished/curves.png")):
            spare.unlink()
        for mark in Path().rglob("commit_success.txt"):
            mark.write_text(mark.read_text().replace(str(Path.cwd()), "."))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
