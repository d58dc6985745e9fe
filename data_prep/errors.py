"""The one way in which a user's mistake is reported."""

import contextlib
import io
import os
import sys
from collections.abc import Iterator


class UserError(Exception):
    """A mistake that the user can mend. The message names the file or key, and the cure."""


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
