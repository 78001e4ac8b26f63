"""What the command line and the Python API both call. Nothing here prints, or touches signals."""

import contextlib
from collections.abc import Iterator

from harness.errors import HarnessError


@contextlib.contextmanager
def system_errors_as_ours() -> Iterator[None]:
    """Turn an OSError into a HarnessError that names its file."""
    try:
        yield
    except OSError as error:
        raise HarnessError(f"{error.filename or 'the system'}: {error.strerror or error}.") from error
