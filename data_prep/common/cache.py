"""The cache folder, which keeps slow results between runs. Anything in it may be deleted."""

import os
from pathlib import Path

import platformdirs


def folder() -> Path:
    given = os.environ.get("KGPLM_CACHE")
    return Path(given).expanduser() if given else platformdirs.user_cache_path("kgplm-jax")
