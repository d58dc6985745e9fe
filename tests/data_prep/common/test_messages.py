"""What a command prints: one line for a full disk or memory, and no control characters."""

import errno
import os
import shutil
import subprocess
import sys
import unicodedata
from pathlib import Path

import numpy as np
import pytest

from data_prep.__main__ import main
from data_prep.common import progress
from data_prep.common.errors import UserError, exit_on_mistake
from data_prep.common.plain_text import printable


def last_line(error, cause=None):
    with pytest.raises(SystemExit) as stop, exit_on_mistake():
        raise error from cause
    return stop.value.code


def test_no_control_character_stays_and_all_writing_does():
    shown = printable("".join(map(chr, range(0x10000))))
    assert not {"Cc", "Cs", "Zl", "Zp"} & set(map(unicodedata.category, shown))
    assert not {"RLO", "LRO", "RLI"} & set(map(unicodedata.bidirectional, shown))
    text = "Zoë 東京 می\u200cخواهم 👩\u200d🔬 a\u00a0b \\x1b"
    assert printable(text) == text


def test_errors_and_notes_are_plain(capsys):
    name = os.fsdecode(b"caf\xe9\x1b[2J\nx")
    assert last_line(UserError(f"{name} is empty")) == r"error: caf\xe9 [2J x is empty"
    assert last_line(OSError(name)) == r"error: caf\xe9 [2J x"
    progress.note(name)
    assert capsys.readouterr().err == "caf\\xe9 [2J x\n"
    with pytest.raises(UnicodeEncodeError) as refusal:
        name.encode()
    assert r"`caf\xe9 [2J x` is not valid UTF-8" in last_line(refusal.value)


def test_show_prints_no_control_character_of_a_text_or_a_type(tiny_model, tmp_path, capsys):
    span = r'{"start": 0, "end": 4, "type": "X\u001b[2J"}'
    text = r'"Oslo \u001b]0;a\u0007 is \u009b2J big."'
    (tmp_path / "a.jsonl").write_text(f'{{"text": {text}, "spans": [{span}]}}')
    corpus = f"{tmp_path}/c\x1b[2J"
    options = [f"--out={corpus}", f"--tokenizer={tiny_model}", "--workers=1", "--length=48"]
    main(["text", f"{tmp_path}/a.jsonl", *options])
    main(["show", corpus])
    shown = "".join(capsys.readouterr())
    assert "[Oslo|X [2J]" in shown
    assert shown.replace("\n", "").isprintable()


def test_a_corpus_folder_whose_name_is_not_utf_8_is_refused(tmp_path):
    released = Path(__file__).parents[2] / "format_1"
    name = str(tmp_path / os.fsdecode(b"caf\xe9"))
    with pytest.raises(SystemExit, match=r"--out: the name .*caf\\xe9 is not valid UTF-8"):
        main(["text", f"{released}/corpus.jsonl", f"--out={name}"])
    assert not any(tmp_path.iterdir())
    with pytest.raises(SystemExit, match=r"corpus: the name .*caf\\xe9 is not valid UTF-8"):
        main(["show", shutil.copytree(released / "corpus", name)])


def test_a_lack_of_memory_is_named_whatever_wraps_it():
    with pytest.raises(MemoryError) as lack:
        np.empty(2**60, np.uint8)
    assert last_line(lack.value).startswith("error: Out of memory (Unable to allocate 1.00 EiB")
    assert last_line(MemoryError()).startswith("error: Out of memory. Close")
    assert "Out of memory" in last_line(RuntimeError("RESOURCE_EXHAUSTED: Out of memory while"))
    assert "delete" not in last_line(UserError("If it is damaged, delete it."), MemoryError())
    assert "No such file" in last_line(OSError(errno.ENOENT, "No such file", "out of memory.txt"))


def test_any_librarys_full_disk_is_named_and_a_fault_in_the_code_is_not_hidden():
    line = last_line(Exception("IO Error: No space left on device (os error 28)"))
    assert line.endswith("No space left on device. Make room, and run the command again.")
    with pytest.raises(KeyError), exit_on_mistake():
        raise KeyError("a fault")


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs Linux's /dev/full")
def test_output_to_a_full_disk_ends_in_one_line():
    code = "from data_prep.common import errors\nwith errors.exit_on_mistake(): print('a')"
    environment = os.environ | {"PYTHONUNBUFFERED": ""}
    with open("/dev/full", "w") as full:
        done = subprocess.run(
            [sys.executable, "-c", code], stdout=full, stderr=subprocess.PIPE, env=environment
        )
    (line,) = done.stderr.splitlines()
    assert done.returncode == 1 and b"No space left" in line
