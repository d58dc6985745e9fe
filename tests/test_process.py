import subprocess
import sys


def test_a_command_finds_no_pytorch_and_scipy_still_works():
    program = (
        "from kgplm_jax import process; process.tune(); import importlib.util, scipy.stats;"
        "assert importlib.util.find_spec('torch') is None and scipy.stats.norm.cdf(0) == 0.5"
    )
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0
