"""The id under which a CLI saved a trial's session, kept from one turn to the next."""

from harness.adapters.helpers.user_state import read_settings, write_settings
from harness.adapters.protocol import Request
from harness.trace.fields import text

_FILE = "session.json"


def remember_session(request: Request, session: str | None) -> None:
    if session and request.turn == 1:
        write_settings(request.scratch / _FILE, {"id": session})


def recalled_session(request: Request) -> str:
    """The first turn's session. Without one, the CLI is given an id that it will refuse."""
    return text(read_settings(request.scratch / _FILE), "id") or "00000000-0000-0000-0000-000000000000"
