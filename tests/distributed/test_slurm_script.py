"""The manual's Slurm script, with stand-ins for `srun` and `scontrol`."""

import os
import re
import subprocess
from pathlib import Path

import pytest

MANUAL = (Path(__file__).parents[2] / "docs/clusters.md").read_text()
(SCRIPT,) = re.findall(r"(?ms)^```bash\n(#!/bin/bash\n#SBATCH.*?)^```", MANUAL)
REQUEUE = "scontrol requeue Incomplete 7"


def run(folder, srun):
    """The script's status, and the commands that finished. `srun` is the stand-in's body."""
    for name, body in {"srun": srun, "scontrol": "status=0"}.items():
        (folder / name).write_text(f'#!/bin/bash\n{body}\necho {name} "$@"\nexit $status\n')
        (folder / name).chmod(0o755)
    variables = {"PATH": f"{folder}:{os.defpath}", "SLURM_JOB_ID": "7", "SLURM_NTASKS": "16"}
    done = subprocess.run(["bash", "-c", SCRIPT], env=variables, capture_output=True, text=True)
    assert not done.stderr
    return done.returncode, done.stdout.splitlines()


def test_a_run_that_slurm_warned_is_requeued(tmp_path):
    """Before the time limit and in a pre-emption's grace time, only the tasks get SIGTERM."""
    status, (_, *after) = run(tmp_path, "status=143")
    assert (status, after) == (143, [REQUEUE])


def test_a_job_that_slurm_ends_is_not_requeued_but_may_save(tmp_path):
    """With scancel, or pre-emption without a grace time, the script gets SIGTERM too."""
    status, (_, *after) = run(tmp_path, "kill -TERM $PPID; sleep 0.1; status=143")
    assert (status, after) == (143, [])


@pytest.mark.parametrize("ending", [0, 1, 134, 137, 253])  # done, error, abort, kill, no memory
def test_a_finished_or_failed_run_is_not_requeued(tmp_path, ending):
    status, (_, *after) = run(tmp_path, f"status={ending}")
    assert (status, after) == (ending, [])


def test_the_options_that_the_script_relies_on(tmp_path):
    _, (srun,) = run(tmp_path, "status=0")
    assert srun.startswith("srun --kill-on-bad-exit=0 python -m kgplm_jax.main ")
    assert srun.endswith(" --config.mesh.processes=16")
    options = " ".join(re.findall(r"(?m)^#SBATCH (.*)", SCRIPT)).split()
    # With `B:`, the warning would go to the script, which would take it for scancel.
    assert {"--requeue", "--signal=TERM@120", "--open-mode=append"} <= set(options)
