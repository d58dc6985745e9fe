"""A run's folder: the paths of its files, and the checks that it belongs to this run."""

import contextlib
import hashlib
import json
import os
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

import msgspec
from etils import epath

from data_prep.common.errors import UserError, writing
from data_prep.common.files import lock, write_json, write_jsonl, write_text
from data_prep.common.lines import records
from data_prep.common.plain_text import encodable
from kgplm_jax.config import Section, flatten
from kgplm_jax.distributed import hosts
from kgplm_jax.workdir import resuming
from kgplm_jax.workdir.bucket import Mirror, in_use

FORMAT = 1  # of config.json and of the checkpoints

Results = dict[str, dict[str, float]]  # by set, then by metric

# What is written by other means than `Workdir.save`.
_DIRECT = "config.json", "metrics.jsonl", "tensorboard", "checkpoints", "scored", "export"
_WRITERS: dict[str, Any] = {".json": write_json, ".jsonl": write_jsonl}


@dataclass(frozen=True)
class Workdir:
    path: Path  # where the files are written
    mirror: Mirror | None = None  # where they are copied to, if the folder is in a bucket

    @classmethod
    @contextlib.contextmanager
    def at(cls, location: str | os.PathLike[str]) -> Iterator["Workdir"]:
        scheme, is_url, _ = os.fspath(location).partition("://")
        if not is_url and scheme.startswith("gs:/"):  # pathlib.Path drops one of the slashes
            raise UserError(f"--workdir cannot be {location}. Give gs://BUCKET/FOLDER as a string.")
        if not is_url:
            yield cls(Path(location).expanduser())
        elif scheme != "gs":
            raise UserError(f"--workdir cannot be {location}. Give a folder or gs://BUCKET/FOLDER.")
        else:
            with tempfile.TemporaryDirectory() as local:
                yield cls(Path(local), Mirror(Path(local), epath.Path(location)))

    @property
    def home(self) -> epath.Path:
        """The folder as the user named it."""
        return self.mirror.remote if self.mirror else epath.Path(self.path)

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
    def before(self) -> Path:
        """The file with the starting model's scores, in a pre-training run."""
        return self.path / "before.json"

    @property
    def best(self) -> Path:
        """The file with the exported step and its scores, in a run that keeps its best weights."""
        return self.path / "best.json"

    @property
    def inner(self) -> Path:
        return self.path / "runs.json"

    @property
    def ledger(self) -> Path:
        """The file that lists what the run has written, so that nothing else is overwritten."""
        return self.path / "kgplm-files.json"

    @property
    def checkpoints(self) -> epath.Path:
        """Every process writes its shards here directly, even if the folder is in a bucket."""
        return self.home / "checkpoints" if self.mirror else self.home.resolve() / "checkpoints"

    @property
    def scored(self) -> epath.Path:
        """The folder with the finished parts of a long probe."""
        return self.home / "scored"

    @property
    def tensorboard(self) -> Path:
        return self.path / "tensorboard"

    @property
    def export(self) -> Path:
        return self.path / "export"

    def read(self, file: Path) -> Any:
        """Reads a JSON file from the shared folder, or returns None if it does not exist."""
        there = self.home / file.name
        try:
            return json.loads(there.read_bytes()) if there.exists() else None
        except ValueError as error:
            raise UserError(f"{there} is damaged. Delete it, and run the command again.") from error

    def stored_settings(self) -> dict[str, Any]:
        """Returns config.json by dotted key, or nothing if it cannot be read. `claim` says why."""
        with contextlib.suppress(OSError, msgspec.DecodeError):
            stored = (self.home / self.config.name).read_bytes()
            return flatten(msgspec.json.decode(stored, type=dict))
        return {}

    def logged(self) -> list[dict[str, float]]:
        lines = records(self.metrics, dict, '{"step": 1}') if self.metrics.is_file() else ()
        return [line for _, line in lines]

    def history(self) -> list[dict[str, float]]:
        """Returns the logged lines, after one for step 0 if the starting model was measured."""
        lines, before = self.logged(), flatten(self.read(self.before) or {}, "/")
        return [{"step": 0, **before}, *lines] if lines and before else lines

    def require_apart_from(self, documents: str) -> None:
        """Refuses a folder of documents as the run's own: a run's files are never read as text."""
        given, own = Path(documents).expanduser().resolve(), self.path.resolve()
        if own == given or given.is_relative_to(own / "corpus"):
            raise UserError(f"{self.home} holds the documents. Give another folder as --workdir.")

    def has_export(self) -> bool:
        return (self.home / self.export.name).exists()

    def has_checkpoints(self) -> bool:
        return self.checkpoints.exists() and any(self.checkpoints.iterdir())

    def inner_runs(self) -> list[str]:
        """Returns the subfolders in which this job has started runs."""
        return self.read(self.inner) or []

    @contextlib.contextmanager
    def export_on_disk(self) -> Iterator[Path]:
        """Yields the export, or a copy if it is in a bucket."""
        if not self.mirror:
            yield self.export
            return
        with tempfile.TemporaryDirectory() as local:
            copy_folder(self.home / self.export.name, Path(local))
            yield Path(local)

    def save(self, files: Mapping[str, Any]) -> None:
        """Writes `files`, a map from name to content, and updates the bucket if there is one.

        The content is a string, data for a .json or .jsonl file, or a function that writes a path.
        Every process must call this, and the main process writes.
        """

        def write() -> None:
            self._reserve(name.partition("/")[0] for name in files)
            for name, content in files.items():
                with writing(self.path / name):
                    _write(self.path / name, content)
            if self.mirror:
                self.mirror.push()

        hosts.on_main_process(write)

    @contextlib.contextmanager
    def claim(
        self,
        config: Section,
        fingerprint: str,
        eval_fingerprint: str = "",
        model_fingerprint: str = "",
        outputs: Sequence[str] = (),
    ) -> Iterator[None]:
        """Locks the folder for this run. Refuses one that is in use or holds another run.

        `eval_fingerprint` is a hash of the dev data, for a job whose results depend on it.
        `model_fingerprint` is a hash of the model that the run starts from. `outputs` are globs of
        what the run will write, so that a file in the way is named before the work starts.
        """
        settings = {"format_version": FORMAT, **_as_saved(msgspec.to_builtins(config))}
        settings["data"]["fingerprint"] = fingerprint
        if eval_fingerprint:
            settings["data"]["eval_fingerprint"] = eval_fingerprint
        if model_fingerprint:
            settings["model"]["fingerprint"] = model_fingerprint
        _require_same_settings(flatten(settings))
        with contextlib.ExitStack() as stack:
            hosts.on_main_process(lambda: stack.enter_context(self.locked()))
            hosts.on_main_process(lambda: self._refuse_another_run(config, flatten(settings)))
            hosts.on_main_process(lambda: self._adopt(outputs))
            self.save({self.config.name: settings})
            with hosts.together():
                if not (self.home / self.config.name).exists():
                    raise UserError(
                        f"The processes do not share {self.home}. Give a --workdir on a shared "
                        "file system or in a bucket."
                    )
            yield

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        if self.mirror:
            with self.mirror.held():
                self.mirror.pull(file.name for file in (self.config, self.metrics, self.results))
                yield
            return
        if self.path.is_file():
            raise UserError(f"{self.path} is a file. Give a folder as --workdir.")
        with lock(self.path / ".lock", in_use(self.path)):
            yield

    def _adopt(self, outputs: Sequence[str]) -> None:
        there = [each.name for each in self.home.iterdir()] if self.home.exists() else []
        own = [name for name in there if any(fnmatch(name, glob) for glob in outputs)]
        if self.config.exists() and self.read(self.ledger) is None:  # a run from before the ledger
            write_json(self.ledger, [self.config.name, *own])
        else:
            write_json(self.ledger, self._checked(own))
        if self.mirror:
            self.mirror.push()
        self._reserve(name for name in _DIRECT if name in outputs or name == self.config.name)

    def _reserve(self, names: Iterable[str]) -> None:
        if self.ledger.exists():
            known = self.read(self.ledger)
            if new := [name for name in dict.fromkeys(names) if name not in known]:
                write_json(self.ledger, self._checked(new) + new)
                if self.mirror:
                    self.mirror.push()

    def _checked(self, names: list[str]) -> list[str]:
        """Returns the ledger. Refuses a name that it lacks, if a file or folder has that name."""
        known = self.read(self.ledger) or []
        for name in (each for each in names if each not in known and (self.home / each).exists()):
            raise UserError(
                f"{self.home} holds files that a run would overwrite, such as {name}. Move them "
                "away, or give another --workdir."
            )
        return known

    def _refuse_another_run(self, config: Section, new: dict[str, Any]) -> None:
        has_output = (
            self.results.exists()
            or self.has_export()
            or self.has_checkpoints()
            or self.scored.exists()
            or (self.metrics.exists() and self.metrics.stat().st_size > 0)
            or any((self.home / name / self.metrics.name).exists() for name in self.inner_runs())
        )
        if not has_output and not self.config.exists():
            return
        try:
            old = flatten(msgspec.json.decode(self.config.read_bytes(), type=dict))
            version = old.pop("format_version")
        except (FileNotFoundError, msgspec.ValidationError, KeyError):
            raise UserError(
                f"{self.home} holds files that a run would overwrite. Give another --workdir."
            ) from None
        except ValueError as error:
            raise UserError(
                f"{self.home / self.config.name} is cut short or damaged ({error}), so the run in "
                "that folder is unknown. Restore the file, or give another --workdir."
            ) from None
        if version > FORMAT:
            raise UserError(f"{self.home} has the newer format {version}. Upgrade kgplm-jax.")
        changes = resuming.changes(type(config), old, new, self.results.exists())
        if has_output and changes:
            raise UserError(
                f"{self.home} holds another run: {', '.join(changes)}. "
                "Repeat its settings and inputs to resume it, or give another --workdir."
            )


def predictions_files(by_set: Mapping[str, Any], ending: str) -> dict[str, Any]:
    """Gives each set's predictions a file name. A single set's file is not named after the set."""
    return {
        f"predictions{f'-{name}' * (len(by_set) > 1)}{ending}": content
        for name, content in by_set.items()
    }


def copy_folder(folder: epath.Path, to: Path) -> None:
    to.mkdir(exist_ok=True)
    for file in folder.iterdir():
        file.copy(to / file.name, overwrite=True)


def _write(file: Path, content: Any) -> None:
    if callable(content):
        content(file)
    else:
        _WRITERS.get(file.suffix, write_text)(file, _as_saved(content))


def _as_saved(content: Any) -> Any:
    """Spells out the bytes of file names that are not UTF-8, and turns tuples into lists."""
    if isinstance(content, str):
        return encodable(content)
    if isinstance(content, dict):
        return {_as_saved(key): _as_saved(value) for key, value in content.items()}
    return (
        list(map(_as_saved, content)) if isinstance(content, list | tuple | Iterator) else content
    )


def _require_same_settings(settings: dict[str, Any]) -> None:
    """Refuses processes with different settings, which would train wrongly or wait forever."""
    shared = json.dumps(settings | {"mesh.process": None})
    if len(set(hosts.exchange(hashlib.sha256(shared.encode()).hexdigest()))) > 1:
        raise UserError(
            "The processes differ in their settings, their data or their model. Give all the same "
            "command, except for mesh.process."
        )
