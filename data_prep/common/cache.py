"""Where results that take long to make are kept between runs. Any of it may be deleted."""

import os
from pathlib import Path

import platformdirs


def folder() -> Path:
    given = os.environ.get("KGPLM_CACHE")
    return Path(given).expanduser() if given else platformdirs.user_cache_path("kgplm-jax")
