"""Downloads a public data set into a folder. The files appear only when all are complete."""

import contextlib
import errno
import gzip
import http.client
import re
import shutil
import urllib.error
import urllib.request
import zipfile
import zlib
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

import msgspec

from data_prep.common import progress
from data_prep.common.errors import UserError
from data_prep.common.files import lock, move_files
from kgplm_jax.reporting.display import printable

MAX_BYTES = 8 * 2**30  # the limit for a download, and for an unpacked archive
TIMEOUT_SECONDS = 30
_USE_MIRROR = "give a mirror's address with --url."

_WEB_PAGE = re.compile(rb"(\xef\xbb\xbf)?\s*<(!doctype|!--|\?xml|html|head|body|meta|script)", re.I)


def into(folder: Path, base: str, files: Sequence[str]) -> None:
    """Downloads `files` from the URL `base`, and moves them to `folder` when all are complete.

    Until then they stay in FOLDER.partial, where a retry finds them: a job that reads `folder`
    would not notice a missing set. A .zip is unpacked, without its single top-level folder.
    """
    folder = folder.resolve()
    work = folder.with_name(f"{folder.name}.partial")
    whole, incoming = work / "whole", work / "incoming"
    with lock(work / ".lock", f"Another download into {folder} is running. Wait for it."):
        try:
            for file in files:
                if not (whole / file).exists():
                    _fetch(f"{base}/{file}", incoming, whole / file)
            for archive in (whole / file for file in files if file.endswith(".zip")):
                move_files(archive, whole)
            move_files(whole, folder)
        except UserError as error:
            if kept := sum((whole / file).exists() for file in files):
                raise UserError(
                    f"{error} The next try keeps the {kept} of {len(files)} files in {whole}."
                ) from error
            raise
        finally:
            shutil.rmtree(incoming, ignore_errors=True)
            if not whole.exists():
                (work / ".lock").unlink(missing_ok=True)
                with contextlib.suppress(OSError):
                    work.rmdir()


def _fetch(url: str, scratch: Path, target: Path) -> None:
    shutil.rmtree(scratch, ignore_errors=True)  # left behind if a process was killed
    scratch.mkdir()
    file = scratch / target.name
    _download(url, file)
    _check(file, url)
    if file.suffix == ".zip":
        (scratch / "unpacked").mkdir()
        _unpack(file, scratch / "unpacked", url)
        file = scratch / "unpacked"
    target.parent.mkdir(parents=True, exist_ok=True)
    file.replace(target)


def _download(url: str, file: Path) -> None:
    with file.open("wb") as output:
        try:
            with urllib.request.urlopen(url, timeout=TIMEOUT_SECONDS) as response:
                size = int(response.headers.get("Content-Length", 0))
                with progress.showing(printable(file.name), size or None) as show:
                    while chunk := response.read(2**16):
                        output.write(chunk)
                        show(output.tell())
                        if max(size, output.tell()) > MAX_BYTES:
                            raise UserError(f"{url} is over {MAX_BYTES:,} bytes. Check it.")
        except urllib.error.HTTPError as error:
            raise UserError(f"{url} answers {error}. {_USE_MIRROR.capitalize()}") from error
        except (OSError, ValueError, http.client.HTTPException) as error:
            if getattr(error, "errno", None) == errno.ENOSPC:
                raise UserError(f"The disk of {file} is full. Make room, and try again.") from error
            raise UserError(
                f"Cannot download {url} ({getattr(error, 'reason', error)}). If you are offline, "
                "download it on another machine and copy it here."
            ) from error
        if (received := output.tell()) < size:
            raise UserError(f"{url} broke off after {received:,} of {size:,} bytes. Try again.")


def _check(file: Path, url: str) -> None:
    """Refuses a web page or a truncated file, because a file that passes is never fetched again."""
    with file.open("rb") as content:
        start = content.read(1024)
    if not start:
        raise UserError(f"{url} is empty. Try again, or {_USE_MIRROR}")
    if _WEB_PAGE.match(start):
        raise UserError(
            f"{url} gives an HTML page, not the file. Log in to your network if it asks for "
            f"that, or {_USE_MIRROR}"
        )
    try:
        if file.suffix == ".gz":
            with gzip.open(file) as unpacked:
                while unpacked.read(2**20):
                    pass
        elif file.suffix == ".json":
            msgspec.json.decode(file.read_bytes(), type=msgspec.Raw)
    except (gzip.BadGzipFile, zlib.error, EOFError, msgspec.DecodeError) as error:
        problem = f"{url} is not a whole {file.suffix} file ({error})"
        raise UserError(f"{problem}. Try again, or {_USE_MIRROR}") from error


def _unpack(file: Path, folder: Path, url: str) -> None:
    """Unpacks safely: zipfile creates no links, and reads no more than a member's stated size."""
    try:
        with zipfile.ZipFile(file) as archive:
            members = {PurePosixPath(each.filename): each for each in archive.infolist()}
            files = [path for path, member in members.items() if not member.is_dir()]
            files = [path for path in files if "__MACOSX" not in path.parts]
            if sum(members[path].file_size for path in files) > MAX_BYTES:
                raise UserError(f"{url} unpacks to over {MAX_BYTES:,} bytes. Check the address.")
            wrapped = len({path.parts[:1] for path in files}) == 1 and len(files[0].parts) > 1
            for path in files:
                if path.is_absolute() or ".." in path.parts:
                    raise UserError(f"{url} has a file outside its folder, {path}. Do not use it.")
                target = folder.joinpath(*path.parts[wrapped:])
                target.parent.mkdir(parents=True, exist_ok=True)
                with archive.open(members[path]) as packed, target.open("wb") as output:
                    shutil.copyfileobj(packed, output)
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise UserError(f"{url} is not a whole zip file ({error}). Check the address.") from error
