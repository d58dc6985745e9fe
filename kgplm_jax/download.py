"""Downloading a public data set into a folder, which appears whole or not at all."""

import http.client
import shutil
import tempfile
import urllib.error
import urllib.parse
import urllib.request
import zipfile
import zlib
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

from rich import progress
from rich.console import Console

from data_prep.errors import UserError
from kgplm_jax.display import printable

MAX_BYTES = 8 * 2**30  # of a download, and of what an archive unpacks to
TIMEOUT_SECONDS = 30


def into(folder: Path, urls: Sequence[str]) -> None:
    """Puts each address's file into `folder`. A .zip is unpacked, without its one top folder."""
    if folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise UserError(f"{folder} already holds something else. Give a new or empty folder.")
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".download-", dir=folder.parent) as scratch:
        stage = Path(scratch, "stage")
        stage.mkdir()
        for url in urls:
            file = stage / PurePosixPath(urllib.parse.urlsplit(url).path).name
            _download(url, file)
            if file.suffix.lower() == ".zip":
                _unpack(file.rename(Path(scratch, "archive.zip")), stage, url)
        stage.replace(folder)


def _download(url: str, file: Path) -> None:
    console = Console(stderr=True)
    bar = progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.DownloadColumn(),
        progress.TimeRemainingColumn(),
        console=console,
    )
    with file.open("wb") as output:
        try:
            with urllib.request.urlopen(url, timeout=TIMEOUT_SECONDS) as response, bar:
                size = int(response.headers.get("Content-Length", 0))
                task = bar.add_task(printable(file.name), total=size or None)
                while chunk := response.read(2**16):
                    bar.advance(task, output.write(chunk))
                    if max(size, output.tell()) > MAX_BYTES:
                        raise UserError(f"{url} is over {MAX_BYTES:,} bytes. Check the address.")
        except urllib.error.HTTPError as error:
            raise UserError(
                f"{url} answers {error}. Give a mirror's address with --url."
            ) from error
        except (OSError, ValueError, http.client.HTTPException) as error:
            raise UserError(
                f"Cannot download {url} ({getattr(error, 'reason', error)}). If you are offline, "
                "download it on another machine and copy it here."
            ) from error
        if output.tell() < size:
            raise UserError(
                f"{url} broke off after {output.tell():,} of {size:,} bytes. Try again."
            )


def _unpack(file: Path, folder: Path, url: str) -> None:
    """zipfile makes no links, and reads no more of a member than its stated size."""
    try:
        with zipfile.ZipFile(file) as archive:
            members = {PurePosixPath(each.filename): each for each in archive.infolist()}
            files = [
                path
                for path, each in members.items()
                if not each.is_dir() and "__MACOSX" not in path.parts
            ]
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
