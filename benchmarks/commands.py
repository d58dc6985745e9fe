"""Runs the product as a user would, in a process of its own."""

import subprocess
import sys


def kgplm(*arguments: object) -> None:
    subprocess.run([sys.executable, "-m", "kgplm_jax", *map(str, arguments)], check=True)
