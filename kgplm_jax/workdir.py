"""A run's folder: whose it is, and where its files lie."""

import contextlib
import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import filelock
import msgspec

from data_prep.errors import UserError
from kgplm_jax.config import Section, flatten

FORMAT = 1  # of config.json and of the checkpoints

# These alter no weight beyond rounding, so they may change when a run is resumed.
# In place of data.path, the corpus's fingerprint is compared.
FREE_KEYS = frozenset(
    {
        "compare",
        "data.eval_path",
        "data.path",
        "mesh.fsdp",
        "model.attention",
        "model.remat",
        "probe.every",
        "probe.path",
        "train.accumulation",
        "train.checkpoint_every",
        "train.eval_batches",
        "train.eval_every",
        "train.keep_checkpoints",
        "train.log_every",
    }
)

Results = dict[str, dict[str, float]]


@dataclass(frozen=True)
class Workdir:
    path: Path

    @property
    def config(self) -> Path:
        return self.path / "config.json"

    @property
    def metrics(self) -> Path:
        return self.path / "metrics.jsonl"

    @property
    def results(self) -> Path:
        return self.path / "results.json"

    @property
    def checkpoints(self) -> Path:
        return self.path / "checkpoints"

    @property
    def tensorboard(self) -> Path:
        return self.path / "tensorboard"

    @property
    def export(self) -> Path:
        return self.path / "export"

    @contextlib.contextmanager
    def claim(self, config: Section, data_fingerprint: str) -> Iterator[None]:
        """Holds the folder for this run. Refuses one that is in use or holds another run."""
        if self.path.is_file():
            raise UserError(f"{self.path} is a file. Give a folder as --workdir.")
        settings = {"format_version": FORMAT, **msgspec.to_builtins(config)}
        settings["data"]["fingerprint"] = data_fingerprint
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            lock = filelock.FileLock(self.path / ".lock").acquire(blocking=False)
        except filelock.Timeout:
            raise UserError(
                f"{self.path} is in use by another run. Stop that, or give another --workdir."
            ) from None
        with lock:
            self._refuse_another_run(flatten(settings))
            write_json(self.config, settings)
            yield

    def _refuse_another_run(self, new: dict[str, Any]) -> None:
        has_output = (
            self.results.exists()
            or self.export.exists()
            or any(self.checkpoints.glob("*"))
            or (self.metrics.exists() and self.metrics.stat().st_size > 0)
        )
        if not has_output and not self.config.exists():
            return
        try:
            old = flatten(msgspec.json.decode(self.config.read_bytes(), type=dict))
            version = old.pop("format_version")
        except (FileNotFoundError, msgspec.DecodeError, KeyError):
            raise UserError(
                f"{self.path} holds files that a run would overwrite. Give another --workdir."
            ) from None
        if version > FORMAT:
            raise UserError(f"{self.path} has the newer format {version}. Upgrade kgplm-jax.")
        changes = [
            "data.path had other content" if key == "data.fingerprint" else f"{key} was {value}"
            for key, value in old.items()
            if key not in FREE_KEYS and new.get(key, value) != value
        ]
        if has_output and changes:
            raise UserError(
                f"{self.path} holds another run: {', '.join(changes)}. "
                "Repeat its settings to go on with it, or give another --workdir."
            )


def write_json(path: Path, content: Any) -> None:
    replace_text(path, json.dumps(content, indent=2, ensure_ascii=False) + "\n")


def replace_text(path: Path, text: str) -> None:
    """Leaves the old file or the new one, whenever the process dies."""
    partial = path.with_name(f".{path.name}.partial")
    partial.write_text(text, encoding="utf-8")
    partial.replace(path)
