"""What the command line and the Python API both call. Nothing here prints, or touches signals."""

import contextlib
from collections.abc import Iterator

from harness.errors import HarnessError
from harness.execution.exhaustion import exhaustion


@contextlib.contextmanager
def system_errors_as_ours() -> Iterator[None]:
    """Turn a lack of memory or threads into a HarnessError, and an OSError into one that names its file."""
    try:
        yield
    except Exception as error:
        if lack := exhaustion(error):
            raise lack from None
        if not isinstance(error, OSError):
            raise
        raise HarnessError(f"{error.filename or 'the system'}: {error.strerror or error}.") from error
