"""The page's addresses. Each is a function of names alone, so a link still holds in the next run's page."""

from collections import Counter
from collections.abc import Sequence
from urllib.parse import quote

from harness.scoring.row import Row


def _word(name: str) -> str:
    return quote(name, safe=":", errors="surrogatepass")


def anchors(rows: Sequence[Row]) -> dict[tuple[str, str], str]:
    """Each row's anchor, by its key. It names the adapter only where the run has the id under several."""
    uses = Counter(row.id for row in rows)
    return {
        row.key: f"d-{_word(row.id)}" + (f"@{_word(row.adapter)}" if uses[row.id] > 1 else "") for row in rows
    }


def change(anchor: str) -> str:
    return "c" + anchor.removeprefix("d")


def skill(name: str) -> str:
    return f"s-{_word(name)}"


def trial(anchor: str, place: tuple[int, str, int]) -> str:
    task, condition, number = place
    return f"{anchor}/{_word(condition)}/task{task}/trial{number}"
