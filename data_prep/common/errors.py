"""Reports a user's mistake, a full disk or a lack of memory as a one-line message."""

import contextlib
import difflib
import errno
import functools
import io
import os
import re
import sys
import warnings
from collections.abc import Callable, Collection, Iterator, Sequence

from data_prep.common.plain_text import encodable, printable

_NO_ROOM = {
    errno.ENOSPC: "Make room, and run the command again.",
    errno.EDQUOT: "Make room, and run the command again.",
    errno.EFBIG: "Make room or raise the limit on file sizes, and run the command again.",
}
_CURES = _NO_ROOM | {
    errno.EACCES: "Choose a path that you may use, or change its permissions.",
    errno.EROFS: "Choose a folder that can be written to.",
    errno.ENOTDIR: "A part of that path is a file: choose another.",
}
_NO_MEMORY = re.compile("out of memory|cannot allocate memory|bad_alloc", re.IGNORECASE)


class UserError(Exception):
    """A mistake that the user can fix. The message names the file or key, and says how."""

    def __init__(self, message: object = "") -> None:
        super().__init__(respelled(str(message)))

    def __str__(self) -> str:
        return printable(super().__str__())


class KgplmWarning(UserWarning):
    """Something in the input or the result that the user should look at."""


_spellings: list[dict[str, str]] = []


@contextlib.contextmanager
def typed_as(spellings: dict[str, str]) -> Iterator[None]:
    """Meanwhile, messages name options as the user of this command or function types them."""
    _spellings.append(spellings)
    try:
        yield
    finally:
        _spellings.remove(spellings)


def respelled(message: str) -> str:
    for spellings in reversed(_spellings):
        for written, typed in spellings.items():
            message = re.sub(rf"(?<![^\s`(]){re.escape(written)}", typed, message)
    return message


def suggestion(wrong: str, names: Collection[str]) -> str:
    near = [name for name in names if name.endswith(f".{wrong}")]
    near += difflib.get_close_matches(wrong, list(names), n=1)
    return f"Did you mean {near[0]}?" if near else f"Use one of: {', '.join(names)}."


def listed(names: Sequence[str], most: int = 20) -> str:
    shown = [f"`{name[:40]}…`" if len(name) > 40 else f"`{name}`" for name in names[:most]]
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return _one_line(", ".join(shown)) + rest


def require_utf8(path: object, key: str) -> None:
    """Refuses a path that is not UTF-8, which libraries in Rust and C++ cannot open."""
    if encodable(str(path)) != str(path):
        raise UserError(f"{key}: the name {path} is not valid UTF-8. Give the folder another name.")


def causes(error: BaseException | None) -> Iterator[BaseException]:
    """Yields `error`, then the error that caused it, and so on."""
    seen = set()
    while error is not None and id(error) not in seen:
        yield error
        seen.add(id(error))
        error = error.__cause__ or (None if error.__suppress_context__ else error.__context__)


def explain(error: BaseException) -> str | None:
    """Returns one line with the cause and the cure, or None if the error is a fault in the code."""
    if isinstance(error, OSError) and error.errno is None:  # it was given a message of its own
        line = str(error)
    elif lack := next(filter(_lacks_memory, causes(error)), None):
        detail = str(lack).strip().partition("\n")[0][:160]
        line = (
            f"Out of memory{f' ({detail})' * bool(detail)}. Close other programs, or use a smaller "
            "model, batch size or input."
        )
    elif isinstance(error, UserError):
        line = str(error)
    elif isinstance(error, OSError) and error.errno in _CURES:
        line = f"{error}. {_CURES[error.errno]}"
    elif reason := _no_room(error):
        line = f"A file could not be written: {reason}"
    elif isinstance(error, UnicodeEncodeError) and error.reason == "surrogates not allowed":
        name = error.object[max(error.start - 100, 0) : error.end + 100]
        line = f"`{name}` is not valid UTF-8. If it is the name of a file or folder, rename that."
    elif isinstance(error, OSError):
        line = str(error)
    else:
        return None
    return _one_line(line)


@contextlib.contextmanager
def writing(place: object) -> Iterator[None]:
    """Turns any library's error for a full disk into a UserError that names `place`."""
    try:
        yield
    except Exception as error:
        if isinstance(error, UserError) or not (reason := _no_room(error)):
            raise
        raise UserError(f"{place} could not be written: {reason}") from error


@contextlib.contextmanager
def exit_on_mistake() -> Iterator[None]:
    """Wraps every command. A user's mistake ends in one line on standard error, no traceback."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # users' text on an ASCII terminal
    # Without this, transformers advises installing PyTorch, which nothing here needs.
    os.environ.setdefault("TRANSFORMERS_NO_ADVISORY_WARNINGS", "1")
    try:
        with warnings.catch_warnings():
            warnings.showwarning = functools.partial(_show_warning, warnings.showwarning)
            yield
        sys.stdout.flush()
    except BrokenPipeError:  # As under `| head`. The work may be unfinished, so this is no success.
        _discard_output()
        sys.exit(141)
    except Exception as error:
        if (line := explain(error)) is None:
            raise
        try:
            sys.stdout.flush()
        except OSError:  # the output goes to the full disk
            _discard_output()
        sys.exit(f"error: {line}")
    except KeyboardInterrupt:
        print("interrupted", file=sys.stderr)
        sys.exit(130)


def _show_warning(usual: Callable[..., None], message: object, kind: type, *place: object) -> None:
    if issubclass(kind, KgplmWarning):
        print(f"warning: {message}", file=sys.stderr)
    else:
        usual(message, kind, *place)


def _discard_output() -> None:
    """Keeps Python from failing again when it flushes standard output at its exit."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _one_line(text: str) -> str:
    return " ".join(printable(text).split())


def _no_room(error: BaseException) -> str | None:
    """Libraries in Rust and C++ have their own error types, but quote the system's message."""
    for cause in causes(error):
        for number, cure in _NO_ROOM.items():
            if os.strerror(number) in _system_text(cause):
                return f"{os.strerror(number)}. {cure}"
    return None


def _lacks_memory(error: BaseException) -> bool:
    return isinstance(error, MemoryError) or bool(_NO_MEMORY.search(_system_text(error)))


def _system_text(error: BaseException) -> str:
    """Returns the message, without the parts that are known to quote the user."""
    if isinstance(error, UserError):
        return ""
    return error.strerror if isinstance(error, OSError) and error.strerror else str(error)
