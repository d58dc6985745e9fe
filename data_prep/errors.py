"""The one way in which a user's mistake is reported."""

import contextlib
import sys
from collections.abc import Iterator


class UserError(Exception):
    """A mistake that the user can mend. The message names the file or key, and the cure."""


@contextlib.contextmanager
def exit_on_mistake() -> Iterator[None]:
    """Ends a command with one line on standard error, and no traceback, on a user's mistake."""
    try:
        yield
    except (UserError, OSError) as error:
        sys.exit("error: " + " ".join(str(error).split()))
    except KeyboardInterrupt:
        print("interrupted", file=sys.stderr)
        sys.exit(130)
