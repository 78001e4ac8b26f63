"""tests/data/bash-suite: a small made-up project in the bash harness's layout, with two of its run folders.

The judged run has `postcard` and `soup` (PASS), `sketch` (SKIP), and `sums` and `tone` (FAIL). The files of
postcard's skill were hashed in dictionary order, and the others in byte order. Editing a skill, definition,
fixture or the template there makes its rows drift.
"""

from tests.support import REPOSITORY

SUITE = REPOSITORY / "tests/data/bash-suite"
OLD, OLD_ACTIVATION = "2025-03-01T09-00-00Z", "activation-2025-03-01T09-30-00Z"
SCORED = ("postcard", "soup", "sums", "tone")


def named(*names):
    return [word for name in names for word in ("--definition", name)]
