"""Chooses the files of a data set that are trained on, and those that are scored."""

import os
import re
from pathlib import Path
from typing import NamedTuple

from data_prep.common import lines, paths, progress
from data_prep.common.errors import UserError, listed
from kgplm_jax.reporting.display import printable


def _word(pattern: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![a-z])({pattern})(sets?|data)?(?![a-z]|_ids\.)")  # not MRPC's dev_ids


_TRAIN = _word("train(ing)?")
_DEV = _word("dev(el)?|val(id(at(e|ion))?)?")
_TEST = _word("(dev)?test([abs]|ing)?|tst|eval(uation)?|h[eo]ld[-_ ]?out")
_TUNED_ON = re.compile(f"{_TRAIN.pattern}|{_DEV.pattern}")
_HELD_OUT = re.compile(f"{_DEV.pattern}|{_TEST.pattern}|dev_ids")


class Kinds(NamedTuple):
    """The extensions of a reader's files. `others` count in a folder that has none of `usual`."""

    usual: tuple[str, ...]
    others: tuple[str, ...] = ()


def for_training(path: str, kinds: Kinds, *scoring_paths: str) -> list[Path]:
    """Returns the files of `path` to train on. A test file is among them only if asked for."""

    def unscored(files: list[Path]) -> list[Path]:
        for each in scoring_paths:
            files = _without_scored(files, kinds, each)
        return files

    if folder := _folder(path):
        files = unscored(_choose(folder, kinds, _TRAIN, _HELD_OUT))
        return _announce(folder, files, "to train on")
    matched = paths.expand(path, _endings(kinds.usual))
    files = unscored(matched)
    if scored := [printable(each.name) for each in matched if each not in files]:
        progress.note(f"Left out of training, because it is scored: {listed(scored)}")
    root = os.path.commonpath([file.absolute() for file in files])
    names = [os.path.relpath(file, root) for file in files]
    tests = [name for name in names if _place(_TEST, name) > _place(_TRAIN, name)]
    if 0 < len(tests) < len(files):
        raise UserError(
            f"{path} also matches {listed(tests)}, which must not be trained on; narrow the "
            "pattern, or name the folder"
        )
    return files


def for_scoring(path: str, kinds: Kinds, training_path: str = "") -> list[Path]:
    """Returns the files of `path` to score. From a folder, it takes none that is trained on."""
    if not (folder := _folder(path)):
        return paths.expand(path, _endings(kinds.usual))
    trained = _without_scored(_candidates(training_path, kinds, _TRAIN, _HELD_OUT), kinds, path)
    seen = {file.resolve() for file in trained}
    files = [file for file in _choose(folder, kinds, _DEV, _TRAIN) if file.resolve() not in seen]
    return _announce(folder, files, "to score (a dev split)")


def for_testing(path: str, kinds: Kinds) -> list[Path]:
    """Returns the files of `path` to score once, at the end."""
    if not (folder := _folder(path)):
        return paths.expand(path, _endings(kinds.usual))
    return _announce(folder, _choose(folder, kinds, _TEST, _TUNED_ON), "to test on")


def is_test(name: str) -> bool:
    """Says whether a set is named as one that must not choose the weights. `eval` may."""
    return _place(_TEST, name) > max(_place(_TUNED_ON, name), _place(_word("eval(uation)?"), name))


def _without_scored(files: list[Path], kinds: Kinds, scoring_path: str) -> list[Path]:
    """Removes the files that `scoring_path` names from the training files, unless that is all."""
    folder = _folder(scoring_path)
    if folder and all(file.parent.resolve().is_relative_to(folder.resolve()) for file in files):
        return files
    scored = {file.resolve() for file in _candidates(scoring_path, kinds, _DEV, _TRAIN)}
    return [file for file in files if file.resolve() not in scored] or files


def _candidates(
    path: str, kinds: Kinds, wanted: re.Pattern[str], other: re.Pattern[str]
) -> list[Path]:
    """Lists the files that `path` stands for. It prints nothing, and does not empty a pipe."""
    if folder := _folder(path):
        return _choose(folder, kinds, wanted, other)
    if not path or Path(os.path.expanduser(path)).is_fifo():
        return []
    return paths.search([path], _endings(kinds.usual))[0]


def _folder(path: str) -> Path | None:
    folder = Path(os.path.expanduser(path))
    return folder if path and folder.is_dir() else None


def _choose(
    folder: Path,
    kinds: Kinds,
    wanted: re.Pattern[str],
    other: re.Pattern[str],
    inside: bool = False,
) -> list[Path]:
    """Takes what is named after the `wanted` split, or else all that is not of an `other` one."""
    entries = sorted(folder.glob("[!.]*"))
    usable = _ending_in(entries, kinds.usual) or _ending_in(entries, kinds.others)
    usable += filter(Path.is_dir, entries)
    # A file that is named after the split is used, whatever its extension.
    named = [each for each in usable if _place(wanted, each.name)]
    named = [] if inside else named or [each for each in entries if _place(wanted, each.name)]
    # Of two splits in one name, as in blood_test_train.csv, the last counts.
    chosen = [
        e for e in named or usable if _place(wanted, e.name) >= _place(other, e.name)
    ] or named
    return [
        file
        for each in chosen
        for file in (
            _choose(each, kinds, wanted, other, inside or bool(named)) if each.is_dir() else [each]
        )
    ]


def _announce(folder: Path, files: list[Path], purpose: str) -> list[Path]:
    """Prints which files of the folder are left out, and returns the others in natural order."""

    def names(some: list[Path]) -> list[str]:
        return [printable(str(file.relative_to(folder))) for file in some]

    found = (each for each in folder.rglob("*") if each.is_file())
    visible = (f for f in found if not any(p.startswith(".") for p in f.relative_to(folder).parts))
    left = names(sorted(set(visible).difference(files)))
    if not files:
        holds = f"only {listed(left)}" if left else "no files"
        raise UserError(f"{folder} has no file {purpose}: it holds {holds}; name the file to use")
    if left:
        count = f"{len(left):,} file" + "s" * (len(left) > 1)
        reading = f"Of {printable(str(folder))}, reading {listed(names(files), 5)}"
        progress.note(f"{reading}. Left out {count}: {listed(left)}")
    return paths.expand(files, ())


def _ending_in(entries: list[Path], kinds: tuple[str, ...]) -> list[Path]:
    endings = _endings(kinds)
    return [each for each in entries if each.name.lower().endswith(endings) and not each.is_dir()]


def _endings(kinds: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(kind + packed for kind in kinds for packed in ("", *lines.COMPRESSIONS))


def _place(word: re.Pattern[str], name: str) -> int:
    """Returns where the word last ends in the name, or 0 if it is not there."""
    words = re.sub("(?=Train|Dev|Val|Test)", " ", name).lower()
    return max((match.end() for match in word.finditer(words)), default=0)
