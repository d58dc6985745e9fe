"""Tests this machine's devices, and times the paper's step, a decoder, `fill` and `teach`, offline.

Attach the check.json that it writes to any report of a fault.
"""

import argparse
import importlib.metadata
import json
import os
import platform
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from data_prep.common.errors import UserError, exit_on_mistake
from data_prep.common.files import write_json

CURES = {
    "devices": "Install the extra for the device: cuda, which needs driver 580 or later, or tpu. "
    "To check the CPU, set JAX_PLATFORMS=cpu.",
    "kernels": "Train with model.attention=plain.",
    "precision": "Train with model.dtype=float32.",
    "resuming": "Give --out a folder on a local disk with 5 GB free, and keep runs on such a disk.",
    "speed": "Close other programs on the device. If memory ran out, raise train.accumulation in "
    "your runs, or set model.remat=true.",
    "decoder": "Train with model.attention=plain, and generate with transformers.",
    "start": "Close other programs on the device, and give --out a folder with 5 GB free.",
}
_LIMIT_SECONDS = 300  # for a part that hangs
_PACKAGES = (
    "kgplm-jax jax jaxlib jax-cuda12-plugin jax-cuda13-plugin libtpu flax optax orbax-checkpoint "
    "protobuf numpy grain tensorflow-datasets transformers tokenizers"
)
_VARIABLES = "JAX_", "XLA_", "CUDA_VISIBLE_DEVICES", "LIBTPU_INIT_ARGS"


def main(argv: list[str] | None = None, prog: str = "python -m kgplm_jax.check") -> None:
    parser = argparse.ArgumentParser(prog=prog, description=__doc__)
    parser.add_argument("--out", type=Path, default=Path(), help="folder for check.json")
    parser.add_argument("--parts", nargs="+", choices=CURES, default=list(CURES))
    flags = parser.parse_args(argv)
    with exit_on_mistake():
        file = flags.out.expanduser() / "check.json"
        if file.exists() and b'"kgplm_check"' not in file.read_bytes()[:40]:
            raise UserError(f"{file} was not written by this command. Give another --out.")
        file.parent.mkdir(parents=True, exist_ok=True)
        report: dict[str, Any] = {"kgplm_check": 1, **_machine(), "parts": {}}
        print(", ".join(f"{name} {number}" for name, number in report["versions"].items()))
        with tempfile.TemporaryDirectory(prefix=".check-", dir=file.parent) as scratch:
            for part in flags.parts:
                write_json(file, report)  # so that a killed check leaves what it has
                result = report["parts"][part] = _run(part, Path(scratch).absolute())
                line = f"{'ok' if result['ok'] else 'FAILED':<7}{part:<10}{result['summary']}"
                print(line, *[] if result["ok"] else [f"\n{'':17}{CURES[part]}"], flush=True)
        write_json(file, report)
        print(f"The report is {file}")
    if not all(result["ok"] for result in report["parts"].values()):
        sys.exit(1)


def _machine() -> dict[str, Any]:
    installed = {
        each.name.replace("_", "-"): each.version for each in importlib.metadata.distributions()
    }
    versions = {name: installed[name] for name in _PACKAGES.split() if name in installed}
    return {
        "versions": {"Python": platform.python_version(), **versions},
        "system": platform.platform(),
        "cores": os.cpu_count(),
        "environment": {k: v for k, v in os.environ.items() if k.startswith(_VARIABLES)},
    }


def _run(part: str, scratch: Path) -> dict[str, Any]:
    """Runs a part in a process of its own, so that a crash in a driver spares the other parts."""
    command = [sys.executable, "-m", "kgplm_jax.check.parts", part, str(scratch)]
    start, log, found = time.monotonic(), scratch / f"{part}.log", scratch / f"{part}.json"
    with log.open("wb") as output:
        try:
            ended = subprocess.run(command, stdout=output, stderr=output, timeout=_LIMIT_SECONDS)
            cause = f"It was killed by signal {-ended.returncode}." if ended.returncode < 0 else ""
        except subprocess.TimeoutExpired:
            cause = f"It did not end within {_LIMIT_SECONDS} seconds."
    seconds = {"seconds": round(time.monotonic() - start, 1)}
    if found.exists() and not cause:
        return {"ok": True, **json.loads(found.read_bytes()), **seconds}
    lines = log.read_text(errors="replace").splitlines()[-40:] or ["It ended without a message."]
    summary = cause or lines[-1].removeprefix("error: ")
    is_missing = summary.startswith("ModuleNotFoundError")
    cure = "Install that package, or kgplm-jax again." if is_missing else CURES[part]
    return {"ok": False, "summary": summary, "cure": cure, "log": lines, **seconds}


if __name__ == "__main__":
    main()
