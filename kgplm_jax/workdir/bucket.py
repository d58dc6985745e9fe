"""A run's folder in a bucket, where nothing can be locked, appended to or renamed.

The run writes to a local folder, whose changes are uploaded. A lease file replaces the lock.
"""

import contextlib
import glob
import logging
import threading
import time
import uuid
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import fsspec.config
from etils import epath

from data_prep.common.errors import UserError

RENEW_SECONDS = 5.0
COPY_SECONDS = 30.0


class Mirror:
    def __init__(self, local: Path, remote: epath.Path) -> None:
        # Other hosts and TensorStore also write to the bucket, so listings must not be cached.
        fsspec.config.conf.setdefault("gcs", {}).setdefault("use_listings_cache", False)
        self.local, self.remote = local, remote
        self._copied: dict[str, tuple[int, int]] = {}
        self._copying = threading.Lock()
        self._lease, self._holder = remote / ".lock", uuid.uuid4().hex

    @contextlib.contextmanager
    def held(self) -> Iterator[None]:
        """Takes the lease, and uploads changes regularly. A killed run's lease soon expires."""
        with self._reporting_errors():
            if not self._take_lease():
                raise UserError(in_use(self.remote))
        try:
            with _repeating(self._renew, RENEW_SECONDS):
                try:
                    with _repeating(self.push, COPY_SECONDS):
                        yield
                finally:
                    self.push()
        finally:
            with self._reporting_errors():
                if self._is_ours():
                    self._lease.unlink()

    def pull(self, names: Iterable[str]) -> None:
        with self._copying:
            for name in names:
                if (self.remote / name).exists():
                    (self.local / name).write_bytes((self.remote / name).read_bytes())
                    self._copied[name] = self._version(name)

    def push(self) -> None:
        """Uploads changed files. A subfolder's config.json goes last, to mark a complete export."""
        with self._copying, self._reporting_errors():
            if not self._is_ours():
                raise UserError(in_use(self.remote))
            names = glob.glob("**", root_dir=self.local, recursive=True)
            for name in sorted(names, key=lambda name: name.endswith("/config.json")):
                version = self._version(name)
                if (self.local / name).is_file() and version != self._copied.get(name):
                    epath.Path(self.local, name).copy(self.remote / name, overwrite=True)
                    self._copied[name] = version

    @contextlib.contextmanager
    def _reporting_errors(self) -> Iterator[None]:
        try:
            yield
        except UserError:
            raise
        except Exception as error:  # gcsfs, aiohttp and google-auth have no common error type
            raise UserError(
                f"--workdir: cannot write to {self.remote} ({type(error).__name__}: {error}). "
                "Check the bucket's name and your Google credentials, and run the command again."
            ) from error

    def _version(self, name: str) -> tuple[int, int]:
        status = (self.local / name).stat()
        return status.st_mtime_ns, status.st_size

    def _take_lease(self) -> bool:
        if seen := self._read_lease():
            time.sleep(4 * RENEW_SECONDS)
            if self._read_lease() not in (seen, ""):
                return False
            self._lease.unlink(missing_ok=True)
        try:
            # A conditional write: of two runs that start together, the bucket lets one create it.
            filesystem, path = fsspec.url_to_fs(str(self._lease))
            with filesystem.open(path, "xb") as file:
                file.write(self._holder.encode())
        except FileExistsError:
            return False
        return True

    def _read_lease(self) -> str:
        try:
            return self._lease.read_text()
        except FileNotFoundError:
            return ""

    def _is_ours(self) -> bool:
        return self._read_lease().startswith(self._holder)

    def _renew(self) -> None:
        if self._is_ours():
            self._lease.write_text(f"{self._holder} {uuid.uuid4().hex}")


def in_use(folder: Path | epath.Path) -> str:
    return f"{folder} is in use by another run. Stop that run, or give another --workdir."


@contextlib.contextmanager
def _repeating(action: Callable[[], None], seconds: float) -> Iterator[None]:
    done = threading.Event()

    def repeat() -> None:
        while not done.wait(seconds):
            try:
                action()
            except Exception as error:  # a long outage is reported at the next checkpoint
                logging.getLogger(__name__).warning("The bucket was not updated: %s", error)

    thread = threading.Thread(target=repeat, daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()
