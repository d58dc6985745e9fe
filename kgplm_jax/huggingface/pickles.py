"""Converts `pytorch_model.bin` to safetensors, once, with PyTorch's weights-only reader.

That reader builds tensors and plain containers, and refuses a file that would run any code. It
runs in a process of its own, which keeps PyTorch out of ours.
"""

import hashlib
import subprocess
import sys
from pathlib import Path

from data_prep.common import cache, progress
from data_prep.common.errors import UserError
from data_prep.common.files import atomic_file

_PROGRAM = """
import sys
try:
    import safetensors.torch, torch
except ImportError:
    sys.exit('Reading it needs PyTorch: pip install ".[torch]"')
if torch.__version__ < (2, 6):
    sys.exit("Before 2.6, PyTorch's reader can be made to run code. Upgrade it")
try:
    stored = torch.load(sys.argv[1], map_location="cpu", weights_only=True)
    tensors = {name: each.float().contiguous().clone() for name, each in stored.items()}
except Exception:
    sys.exit("It is damaged, or holds more than weights. Download it again, or ask for safetensors")
safetensors.torch.save_file(tensors, sys.argv[2])
"""


def as_safetensors(file: Path) -> Path:
    status = file.stat()
    version = repr((str(file.resolve()), status.st_size, status.st_mtime_ns)).encode()
    converted = cache.folder() / "weights" / f"{hashlib.sha256(version).hexdigest()}.safetensors"
    if not converted.exists():
        progress.note(f"Converting {file}, and keeping the result in {converted.parent}")
        converted.parent.mkdir(parents=True, exist_ok=True)
        with atomic_file(converted) as partial:
            # With -P, a torch.py in the working folder is not imported.
            command = [sys.executable, "-P", "-c", _PROGRAM, str(file), str(partial)]
            if (done := subprocess.run(command, capture_output=True, text=True)).returncode:
                cause = (done.stderr.strip().splitlines() or ["PyTorch's reader was killed"])[-1]
                raise UserError(f"model.name: {file} cannot be loaded. {cause}.")
    return converted
