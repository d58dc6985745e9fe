import gzip
import shutil
import socket
import zipfile

import filelock
import pytest

from data_prep.common.errors import UserError
from kgplm_jax import download
from kgplm_jax.fetch import DATA_SETS, fetch_data, main

RELEASE = {"data/relations.jsonl": "listing", "data/TREx/P19.jsonl": "facts", "__MACOSX/._x": ""}


def save_zip(folder, files):
    with zipfile.ZipFile(folder / "data.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in files.items():
            archive.writestr(name, text)


def test_the_archive_is_unpacked_once(mirror, tmp_path):
    (folder, url), out = mirror, tmp_path / "out/lama"
    save_zip(folder, RELEASE)
    main(["lama", f"--out={out}", f"--url={url}/"])
    files = {str(f.relative_to(out)): f.read_text() for f in out.parent.rglob("*") if f.is_file()}
    assert files == {
        "relations.jsonl": "listing",
        "TREx/P19.jsonl": "facts",
        "common_vocab_cased.txt": "Oslo\n",
    }
    (folder / "data.zip").unlink()
    assert fetch_data("lama", out, url) == out


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("missing", "404"),
        ("page", "data.zip gives an HTML page"),
        ("text", "not a whole zip file"),
        ("cut", "broke off after 10 of"),
        ("outside", "outside its folder"),
        ("large", "unpacks to over 1,000 bytes"),
    ],
)
def test_a_failed_download_leaves_nothing(mirror, tmp_path, monkeypatch, fault, message):
    folder, url = mirror
    monkeypatch.setattr(download, "MAX_BYTES", 1000)
    extra = {"outside": {"data/../../../escaped": ""}, "large": {"data/large": "0" * 2000}}
    save_zip(folder, RELEASE | extra.get(fault, {}))
    if fault == "page":
        (folder / "data.zip").write_text("<html>Please log in</html>")
    if fault == "text":
        (folder / "data.zip").write_text("Please log in")
    if fault == "cut":
        shutil.copytree(folder, folder / "cut")
    if fault in ("missing", "cut"):
        url += f"/{fault}"
    with pytest.raises(UserError, match=message):
        fetch_data("lama", tmp_path / "out/lama", url)
    assert not any((tmp_path / "out").iterdir())


@pytest.mark.usefixtures("mirror")
def test_being_offline_is_named(tmp_path):
    with socket.socket() as deaf, pytest.raises(SystemExit, match=r"Cannot download .* offline"):
        deaf.bind(("127.0.0.1", 0))
        main(["lama", f"--out={tmp_path}/lama", f"--url=http://127.0.0.1:{deaf.getsockname()[1]}"])


def test_a_folder_in_use_is_left_alone(mirror):
    with pytest.raises(UserError, match="already holds something else"):
        fetch_data("lama", *mirror)


@pytest.fixture
def questions(mirror):
    """The mirror, with MRQA's and SQuAD's files."""
    folder, _ = mirror
    for name in DATA_SETS["mrqa"].files:
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_bytes(gzip.compress(name.encode()))
    for name in DATA_SETS["squad2"].files:
        (folder / name).write_text('{"data": []}')
    return mirror


def files_in(folder):
    return {str(file.relative_to(folder)) for file in folder.rglob("*") if file.is_file()}


def test_several_sets_come_with_one_command(questions, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    main(["MRQA", f"--url={questions[1]}", "squad2", "mrqa"])
    sets = ["SQuAD", "NewsQA", "TriviaQA-web", "SearchQA", "HotpotQA", "NaturalQuestionsShort"]
    assert files_in(tmp_path / "data") == {
        *(f"mrqa/{split}/{name}.jsonl.gz" for split in ("train", "dev") for name in sets),
        "squad2/train-v2.0.json",
        "squad2/dev-v2.0.json",
    }
    news = (tmp_path / "data/mrqa/dev/NewsQA.jsonl.gz").read_bytes()
    assert gzip.decompress(news) == b"dev/NewsQA.jsonl.gz"
    main(["mrqa", "squad2", "--out=command", f"--url={questions[1]}"])
    assert files_in(tmp_path / "command") == files_in(tmp_path / "data")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("mrqa", None, "404"),
        ("mrqa", b"\n<!DOCTYPE html><p>Log in", "gives an HTML page"),
        ("mrqa", gzip.compress(b"questions", mtime=0)[:-9], "not a whole .gz file"),
        ("mrqa", b"", "is empty"),
        ("squad2", b"<html>", "gives an HTML page"),
        ("squad2", b'{"data": [', "not a whole .json file"),
    ],
)
def test_a_second_try_keeps_the_whole_files(questions, tmp_path, name, content, message):
    (folder, url), out = questions, tmp_path / "out" / name
    *first, last = DATA_SETS[name].files
    good = (folder / last).rename(tmp_path / "good")
    if content is not None:
        (folder / last).write_bytes(content)
    with pytest.raises(UserError, match=f"{last} .*{message}.* keeps the {len(first)} of"):
        fetch_data(name, out, url)
    assert not out.exists()  # or a job would train on a part of the sets
    good.replace(folder / last)
    for file in first:
        (folder / file).unlink()
    assert files_in(fetch_data(name, out, url)) == {*first, last}
    assert list(out.parent.iterdir()) == [out]


def test_only_missing_files_are_fetched(questions, tmp_path):
    own = tmp_path / "out/dev-v2.0.json"
    own.parent.mkdir()
    own.write_text("mine")
    fetch_data("squad2", own.parent, questions[1])
    assert files_in(own.parent) == set(DATA_SETS["squad2"].files)
    assert own.read_text() == "mine"


def test_two_downloads_do_not_share_a_folder(questions, tmp_path):
    (tmp_path / "out.partial").mkdir()
    lock = filelock.FileLock(tmp_path / "out.partial/.lock")
    with lock, pytest.raises(UserError, match="Another download"):
        fetch_data("squad2", tmp_path / "out", questions[1])


def test_names_are_checked_before_any_download(questions, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(UserError, match="no data set race"):
        fetch_data("race", url=questions[1])
    with pytest.raises(SystemExit):
        main(["mrqa", "race", f"--url={questions[1]}"])
    assert list(tmp_path.iterdir()) == [questions[0]]
