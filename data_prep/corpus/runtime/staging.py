"""Manages the output folder: a corpus appears only when complete, and unfinished work is kept."""

import contextlib
import errno
import shutil
import time
from collections.abc import Iterator
from pathlib import Path

from data_prep import corpus
from data_prep.common import files, progress
from data_prep.common.errors import UserError

DATASET = "kgplm"
PARTIAL = ".partial"
# Scratch files include pickles that name our classes. Raise this when they or file names change.
SCRATCH_VERSION = 7
# A new build that fails with a UserError sooner than this deletes its files.
WORTH_KEEPING_SECONDS = 60


@contextlib.contextmanager
def staging(out: Path, overwrite: bool) -> Iterator[tuple[Path, Path]]:
    """Yields a build folder and a scratch folder. On success, the built files move to `out`."""
    _check_target(out, overwrite)
    partial = out.resolve() / PARTIAL
    created, resumed, start = not out.exists(), partial.exists(), time.monotonic()
    lock = files.lock(partial / "lock", f"another build is writing {out}; wait, or change --out")
    built, scratch = partial / "corpus", partial / f"scratch-{SCRATCH_VERSION}"
    try:
        with lock:
            shutil.rmtree(built, ignore_errors=True)
            for old in set(partial.glob("scratch-*")) - {scratch}:
                progress.note(f"Another version left an unfinished build in {out}. Starting again.")
                shutil.rmtree(old)
            built.mkdir()
            scratch.mkdir(exist_ok=True)
            yield built, scratch
            _publish(built, out)
    except UserError:
        if not resumed and time.monotonic() - start < WORTH_KEEPING_SECONDS:
            shutil.rmtree(partial, ignore_errors=True)
            if created and not any(out.iterdir()):
                out.rmdir()
        raise
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        advice = "free some space and run the command again to resume"
        raise OSError(f"the disk is full while writing {out}; {advice}") from error
    shutil.rmtree(partial, ignore_errors=True)


def _check_target(out: Path, overwrite: bool) -> None:
    if out.exists() and not out.is_dir():
        raise UserError(f"--out {out} is a file; name a new or empty folder")
    if (out / corpus.MANIFEST).exists() and (out / corpus.TABLE).exists():
        if not overwrite:
            raise UserError(f"{out} already holds a corpus; add --overwrite, or change --out")
    elif out.exists():
        is_resumed = (out / PARTIAL / "corpus").exists()  # An earlier build accepted this folder.
        if not is_resumed and any(entry.name != PARTIAL for entry in out.iterdir()):
            raise UserError(f"{out} is not empty and is not a corpus; use a new or empty --out")


def _publish(built: Path, out: Path) -> None:
    """Replaces the corpus files in `out`, and keeps the user's other files there."""
    (out / corpus.MANIFEST).unlink(missing_ok=True)
    shutil.rmtree(out / corpus.TOKENIZER, ignore_errors=True)
    for shard in out.glob(f"{DATASET}-*.array_record-*"):
        shard.unlink()
    files.move_files(built, out, last=corpus.MANIFEST)
