"""Builds that are stopped: by the user, by a full disk, by a worker's death."""

import contextlib
import errno
import os

import pytest

from data_prep.common import progress
from data_prep.corpus.runtime import chunks
from data_prep.corpus.runtime.workers import Workers
from data_prep.corpus.stages import shards
from data_prep.wikipedia.wikitext import cleaner

PAGES = {f"Page {n}": f"Page {n} follows [[Page {n - 1}]], then Page {n - 2}." for n in range(4)}


@pytest.fixture
def dump(write, dump_of, monkeypatch):
    monkeypatch.setattr(chunks, "CHUNK_BYTES", 200)
    monkeypatch.setattr(shards, "MIN_SHARD_TOKENS", 20)
    return write("a.xml", dump_of(PAGES))


@contextlib.contextmanager
def failing(pattern, error):
    """The first write of a file whose path fits the pattern fails."""
    writing = chunks.writing

    @contextlib.contextmanager
    def write_and_fail(path):
        with writing(path) as name:
            yield name
            if path.match(pattern):
                raise error

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(chunks, "writing", write_and_fail)
        yield


def test_a_build_resumes_from_its_finished_chunks(build, dump, tmp_path, monkeypatch, report):
    expected = build("wikipedia", dump)
    cleaned, clean = [], cleaner.clean
    monkeypatch.setattr(cleaner, "clean", lambda *page: cleaned.append(page[2]) or clean(*page))
    out = tmp_path / "out"
    for place in (
        "read-*/1.anchors",
        "name_filter.npy",
        "tokens-*/1.done",
        "entities.json",
        "1.rows",
    ):
        with failing(place, KeyboardInterrupt), pytest.raises(SystemExit, match="130"):
            build("wikipedia", dump, out=out)
        assert [entry.name for entry in out.iterdir()] == [".partial"]
    resumed = build("wikipedia", dump, out=out)
    assert (resumed.fingerprint, report(resumed)) == (expected.fingerprint, report(expected))
    assert cleaned == [*PAGES, "Page 2", "Page 3"]
    assert not (out / ".partial").exists()


def test_chunks_of_other_input_or_flags_are_not_used(build, dump, tmp_path):
    out = tmp_path / "out"
    for flags in ([], ["--no-two-hop"]):
        with failing("1.rows", KeyboardInterrupt), pytest.raises(SystemExit, match="130"):
            build("wikipedia", dump, "--overwrite", out=out)
        with pytest.raises(SystemExit, match="not a folder"):
            build("wikipedia", dump, "--overwrite", "--tokenizer", "./none", out=out)
        assert list(out.glob(".partial/*/rows-*/0.done"))  # A mistake loses no finished work.
        if not flags:
            dump.write_bytes(dump.read_bytes().replace(b"follows", b"is after"))
        resumed = build("wikipedia", dump, "--overwrite", *flags, out=out)
        assert resumed.fingerprint == build("wikipedia", dump, *flags).fingerprint


def test_what_a_power_cut_left_empty_is_made_again(build, dump, tmp_path):
    out = tmp_path / "out"
    with failing("1.rows", KeyboardInterrupt), pytest.raises(SystemExit, match="130"):
        build("wikipedia", dump, out=out)
    for name in ("read-*/0.pages", "*/link_keys.npy", "tokens-*/1.done", "*/0.rows"):
        next(out.glob(f".partial/*/{name}")).write_bytes(b"")
    resumed, expected = build("wikipedia", dump, out=out), build("wikipedia", dump)
    assert (resumed.fingerprint, resumed.manifest.files) == (
        expected.fingerprint,
        expected.manifest.files,
    )


def test_another_versions_unfinished_build_starts_again(build, dump, tmp_path, capsys):
    """Its pickles name modules that no longer exist."""
    old = tmp_path / "out/.partial/scratch-1/read-0"
    old.mkdir(parents=True)
    (old / "0.done").write_bytes(b"cdata_prep.wiki.pages\nPart\n.")
    corpus = build("wikipedia", dump, out=tmp_path / "out")
    assert "Starting again" in capsys.readouterr().err
    assert corpus.fingerprint == build("wikipedia", dump).fingerprint


def test_a_full_disk(build, dump, tmp_path, capsys):
    full = OSError(errno.ENOSPC, "No space left on device")
    with failing("1.mentions", full), pytest.raises(SystemExit, match=r"disk is full.*out.*again"):
        build("wikipedia", dump, out=tmp_path / "out")
    build("wikipedia", dump, out=tmp_path / "out")
    assert "finished chunks of an earlier build" in capsys.readouterr().out


def test_a_worker_that_dies():
    with contextlib.closing(Workers(2)) as workers, pytest.raises(OSError, match="a worker died"):
        list(workers.map(os._exit, [9, 9]))


def test_a_log_gets_the_progress_and_the_time_left(monkeypatch, capsys):
    monkeypatch.setattr(progress, "LOG_EVERY_SECONDS", 0)
    with progress.showing("reading", 4) as update:
        update(1)
        update(2)
    assert capsys.readouterr().err.startswith("reading: 50%, 0:00:0")
