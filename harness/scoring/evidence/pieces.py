"""The pieces that evidence is made of, and how they share a budget."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from harness.wording import cut_middle

Kind = Literal["words", "change", "input", "tool"]

_NOT_SHOWN = "[... not shown ...]"
_CUT_NOTE_CHARS = 60  # what `cut_middle` adds, at most
# The order in which kinds get room, and the share of what is left that each turn may take. The first three
# keep small pieces whole; the fourth gives the agent's work the rest before tool output gets any more.
_TURNS: tuple[tuple[tuple[Kind, ...], float], ...] = (
    (("words",), 1 / 4),
    (("tool",), 1 / 8),
    (("input",), 1 / 4),
    (("words", "change"), 1),
    (("input",), 2 / 3),
    (("input", "tool"), 1),
)
_SMALL_TOOL_CHARS = 1000  # what a call or a result gets in its first turn, at most
_MOST_FOR_HEADINGS: dict[Kind, float] = {"input": 1 / 10, "tool": 1 / 4, "words": 1 / 4, "change": 0.95}
_PLURALS = {
    "words": "messages",
    "change": "changed files",
    "input": "input files",
    "tool": "calls and results",
}


class Piece(NamedTuple):
    """One message, call, result or file. Its heading is always whole; its body may be cut."""

    kind: Kind
    name: str  # as a row names it
    heading: str
    body: str = ""
    lacks: str = ""  # why a judge does not see all of it
    attached: bool = False  # whether it goes with the prompt as a picture

    @property
    def least(self) -> int:
        """The characters that it takes when its body is left out."""
        return len(self.heading) + min(len(self.body), len(_NOT_SHOWN)) + 1


def fit(pieces: Sequence[Piece], room: int) -> list[Piece | None]:
    """Each piece as it is shown within about `room` characters. None is a piece that another one counts."""
    if sum(len(piece.heading) + len(piece.body) + 1 for piece in pieces) <= room:
        return list(pieces)
    kept = dict(enumerate(pieces))
    for kind, part in _MOST_FOR_HEADINGS.items():
        room -= _thin(kept, kind, int(room * part))
    shares = {at: min(len(piece.body), len(_NOT_SHOWN)) for at, piece in kept.items()}
    for kinds, part in _TURNS:
        most = _SMALL_TOOL_CHARS if kinds == ("tool",) else None
        wanted = {at: len(piece.body[:most]) for at, piece in kept.items() if piece.kind in kinds}
        room -= _share_out(shares, wanted, max(0, int(room * part)))
    return [_cut(kept[at], shares[at]) if at in kept else None for at in range(len(pieces))]


def _thin(kept: dict[int, Piece], kind: Kind, room: int) -> int:
    """Put a count in the place of the middle pieces of a kind whose headings overflow. Returns the room taken."""
    places = [at for at, piece in kept.items() if piece.kind == kind]
    excess = sum(kept[at].least for at in places) - room
    middle = sorted(range(1, len(places) - 1), key=lambda index: abs(2 * index - len(places)))
    dropped = []
    for index in middle:
        if excess <= 0:
            break
        excess -= kept.pop(places[index]).least
        dropped.append(places[index])
    if dropped:
        name = f"{len(dropped)} more {_PLURALS[kind]}"
        kept[min(dropped)] = Piece(kind, name, f"[... {name} not shown ...]", lacks="no room")
    return sum(piece.least for piece in kept.values() if piece.kind == kind)


def _share_out(shares: dict[int, int], wanted: dict[int, int], room: int) -> int:
    """Raise the shares evenly, each no further than it wants. Returns the room taken."""
    left = room
    for served, at in enumerate(sorted(wanted, key=lambda at: wanted[at] - shares[at])):
        more = max(0, min(wanted[at] - shares[at], left // (len(wanted) - served)))
        shares[at] += more
        left -= more
    return room - left


def _cut(piece: Piece, share: int) -> Piece:
    if len(piece.body) <= share:
        return piece
    if share < 2 * _CUT_NOTE_CHARS:
        return piece._replace(body=_NOT_SHOWN, lacks="no room")
    lacks = ", ".join(filter(None, ("cut", piece.lacks)))
    return piece._replace(body=cut_middle(piece.body, share - _CUT_NOTE_CHARS), lacks=lacks)
