import shutil
import socket
import zipfile

import pytest

from data_prep.errors import UserError
from kgplm_jax import download
from kgplm_jax.fetch import fetch_data, main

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
        ("page", "not a whole zip file"),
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
