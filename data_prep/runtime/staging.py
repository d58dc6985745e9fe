"""The folder of a build. It holds a whole corpus or none, and keeps an unfinished build's work."""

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
# Scratch files are pickles, which name our modules and classes. Raise this when those change.
SCRATCH_VERSION = 2
# A new build that meets a mistake sooner than this leaves nothing behind.
WORTH_KEEPING_SECONDS = 60


@contextlib.contextmanager
def staging(out: Path, overwrite: bool) -> Iterator[tuple[Path, Path]]:
    """A folder to build in and one for scratch. The first's files move to `out` on success."""
    _check_target(out, overwrite)
    partial = out.resolve() / PARTIAL
    created, resumed, start = not out.exists(), partial.exists(), time.monotonic()
    lock = files.lock(partial / "lock", f"another build is writing {out}; wait, or change --out")
    stage, scratch = partial / "corpus", partial / f"scratch-{SCRATCH_VERSION}"
    try:
        with lock:
            shutil.rmtree(stage, ignore_errors=True)
            for old in set(partial.glob("scratch-*")) - {scratch}:
                progress.note(f"Another version left an unfinished build in {out}. Starting again.")
                shutil.rmtree(old)
            stage.mkdir()
            scratch.mkdir(exist_ok=True)
            yield stage, scratch
            _publish(stage, out)
    except UserError:
        if not resumed and time.monotonic() - start < WORTH_KEEPING_SECONDS:
            shutil.rmtree(partial, ignore_errors=True)
            if created and not any(out.iterdir()):
                out.rmdir()
        raise
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        raise OSError(
            f"the disk is full while writing {out}; free some space and run the command again, "
            "and it goes on from there"
        ) from error
    shutil.rmtree(partial, ignore_errors=True)


def _check_target(out: Path, overwrite: bool) -> None:
    if out.exists() and not out.is_dir():
        raise UserError(f"--out {out} is a file; name a new or empty folder")
    if (out / corpus.MANIFEST).exists() and (out / corpus.TABLE).exists():
        if not overwrite:
            raise UserError(f"{out} already holds a corpus; add --overwrite, or change --out")
    elif out.exists():
        was_accepted = (out / PARTIAL / "corpus").exists()  # by a build that did not finish.
        if not was_accepted and any(entry.name != PARTIAL for entry in out.iterdir()):
            raise UserError(
                f"{out} is not empty and is not a corpus; give --out a new or empty folder"
            )


def _publish(stage: Path, out: Path) -> None:
    """Replaces a corpus's own files, and leaves whatever else the user keeps beside them."""
    (out / corpus.MANIFEST).unlink(missing_ok=True)
    shutil.rmtree(out / corpus.TOKENIZER, ignore_errors=True)
    for shard in out.glob(f"{DATASET}-*.array_record-*"):
        shard.unlink()
    files.move_files(stage, out, last=corpus.MANIFEST)
