"""The one way in which a user's mistake is reported."""

import contextlib
import difflib
import io
import os
import sys
from collections.abc import Collection, Iterator


class UserError(Exception):
    """A mistake that the user can mend. The message names the file or key, and the cure."""


def suggestion(wrong: str, names: Collection[str]) -> str:
    near = [name for name in names if name.endswith(f".{wrong}")]
    near += difflib.get_close_matches(wrong, list(names), n=1)
    return f"Did you mean {near[0]}?" if near else f"Use one of: {', '.join(names)}."


@contextlib.contextmanager
def exit_on_mistake() -> Iterator[None]:
    """Wraps every command. A user's mistake ends in one line on standard error, no traceback."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # users' text on an ASCII terminal
    # Without this, transformers advises installing PyTorch, which nothing here needs.
    os.environ.setdefault("TRANSFORMERS_NO_ADVISORY_WARNINGS", "1")
    try:
        yield
    except (UserError, OSError) as error:
        sys.exit("error: " + " ".join(str(error).split()))
    except KeyboardInterrupt:
        print("interrupted", file=sys.stderr)
        sys.exit(130)
