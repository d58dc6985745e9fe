import os
from pathlib import Path

import pytest

# JAX and TFDS otherwise look for a cloud's metadata server.
os.environ["NO_GCE_CHECK"] = "true"
os.environ["TPU_SKIP_MDS_QUERY"] = "1"
os.environ.setdefault("JAX_NUM_CPU_DEVICES", "4")


@pytest.fixture(scope="session")
def real_data():
    """The folder of real public data. A file that is missing from it fails the test."""
    folder = os.environ.get("KGPLM_TEST_DATA")
    if not folder:
        pytest.skip("KGPLM_TEST_DATA does not name a folder of real data (see docs/testing.md)")
    return Path(folder)
