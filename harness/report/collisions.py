"""The result of `collisions`, in words."""

from collections.abc import Iterator
from typing import Any

from harness.report import text


def collision_lines(found: dict[str, Any]) -> Iterator[str]:
    table: list[tuple[str, ...]] = [("skill", "prompts", "kept", "taken by", "no skill", "undecided")]
    for row in found["rows"]:
        takers = ", ".join(
            f"{name} ({number})" for name, number in row["taken_by"].items() if name != row["skill"]
        )
        kept = row["taken_by"].get(row["skill"], 0)
        table.append(
            (row["skill"], *map(str, (row["prompts"], kept, takers or "-", row["none"], row["undecided"])))
        )
    yield from ["", *text.columns(table), ""]
    for taken in found["collisions"]:
        yield f"{taken['taken_by']} took a prompt of {taken['skill']}: {' '.join(taken['input'].split())[:100]}"
    if found["collisions"]:
        yield "Make each description say what its skill is for, and what it leaves to the other."
    elif not found["causes"]:
        yield "No skill took another's prompts."
    yield from (f"not measured: {cause}" for cause in found["causes"])
