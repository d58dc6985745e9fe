"""A run that is stopped from outside goes on as if it never had been."""

import signal

import numpy as np
import pytest

from kgplm_jax.main import main
from kgplm_jax.training.trainer import Trainer
from tests.runs import ended, exported_weights, logged, mistake, start, wait_until


def assert_same_run(workdir, finished):
    assert logged(workdir, "step") == list(range(1, 13))
    for key in ("loss", "validation/loss"):
        assert logged(workdir, key) == logged(finished, key)
    np.testing.assert_equal(exported_weights(workdir), exported_weights(finished))


@pytest.mark.slow
def test_sigterm_saves_the_step_at_hand_and_exits(flags, finished, tmp_path, capsys):
    train, handler = Trainer.train, signal.getsignal(signal.SIGTERM)

    def signal_in_step_three(self, state, batch):
        if state.step == 2:
            signal.raise_signal(signal.SIGTERM)
        return train(self, state, batch)

    with pytest.MonkeyPatch.context() as patch, pytest.raises(SystemExit, match="143"):
        patch.setattr(Trainer, "train", signal_in_step_three)
        main(flags(tmp_path))
    assert signal.getsignal(signal.SIGTERM) == handler
    assert [path.name for path in (tmp_path / "checkpoints").iterdir()] == ["3"]
    assert not (tmp_path / "export").exists()
    main(flags(tmp_path))
    assert "Resuming after step 3" in capsys.readouterr().err
    assert_same_run(tmp_path, finished)


@pytest.mark.slow
def test_sigkill_between_steps_while_saving_and_while_exporting(flags, finished, tmp_path):
    command = flags(tmp_path, train__checkpoint_every=2, train__keep_checkpoints=1)

    def half_saved(step):
        return any((tmp_path / "checkpoints").glob(f"{step}.orbax-checkpoint-tmp*/*"))

    def kill_when(moment, first="pass"):
        process = start(command, first=first)
        wait_until(moment, process)
        process.kill()
        ended(process, -signal.SIGKILL)

    kill_when(lambda: half_saved(2))
    assert not (tmp_path / "checkpoints" / "2").exists()
    kill_when(lambda: half_saved(6))
    # The older checkpoint is being deleted now.
    kill_when((tmp_path / "checkpoints" / "8").exists)
    kill_when(
        (tmp_path / ".export.partial" / "config.json").exists,
        "import safetensors.numpy, time; safetensors.numpy.save_file = lambda *_: time.sleep(99)",
    )
    assert not (tmp_path / "export").exists()
    main(command)
    assert_same_run(tmp_path, finished)
    assert [path.name for path in (tmp_path / "checkpoints").iterdir()] == ["12"]


@pytest.mark.slow
def test_a_second_run_in_a_live_folder_is_refused(flags, tmp_path):
    process = start(flags(tmp_path))
    try:
        wait_until(lambda: logged(tmp_path, "step"), process)
        process.send_signal(signal.SIGSTOP)  # or it might finish first
        assert "in use by another run" in mistake(flags(tmp_path))
    finally:
        process.terminate()
        process.send_signal(signal.SIGCONT)
    assert "SIGTERM: saving step" in ended(process, 143)
