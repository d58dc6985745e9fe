"""Reports a user's mistake as a one-line message."""

import contextlib
import difflib
import errno
import io
import os
import sys
from collections.abc import Collection, Iterator, Sequence

_CURES = {
    errno.EACCES: "Choose a path that you may use, or change its permissions.",
    errno.EROFS: "Choose a folder that can be written to.",
    errno.ENOSPC: "Make room, and run the command again.",
    errno.EDQUOT: "Make room, and run the command again.",
    errno.ENOTDIR: "A part of that path is a file: choose another.",
}


class UserError(Exception):
    """A mistake that the user can fix. The message names the file or key, and says how."""


def suggestion(wrong: str, names: Collection[str]) -> str:
    near = [name for name in names if name.endswith(f".{wrong}")]
    near += difflib.get_close_matches(wrong, list(names), n=1)
    return f"Did you mean {near[0]}?" if near else f"Use one of: {', '.join(names)}."


def listed(names: Sequence[str], most: int = 20) -> str:
    shown = [f"`{name[:40]}…`" if len(name) > 40 else f"`{name}`" for name in names[:most]]
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return " ".join(", ".join(shown).split()) + rest


@contextlib.contextmanager
def exit_on_mistake() -> Iterator[None]:
    """Wraps every command. A user's mistake ends in one line on standard error, no traceback."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # users' text on an ASCII terminal
    # Without this, transformers advises installing PyTorch, which nothing here needs.
    os.environ.setdefault("TRANSFORMERS_NO_ADVISORY_WARNINGS", "1")
    try:
        yield
        sys.stdout.flush()
    except BrokenPipeError:  # As under `| head`. The work may be unfinished, so this is no success.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(141)
    except (UserError, OSError) as error:
        cure = _CURES.get(getattr(error, "errno", 0))
        sys.exit("error: " + " ".join((f"{error}. {cure}" if cure else str(error)).split()))
    except KeyboardInterrupt:
        print("interrupted", file=sys.stderr)
        sys.exit(130)
