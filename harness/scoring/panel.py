"""Judges' families, and whether a panel is too narrow to trust."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

UNKNOWN = "unknown"
_BY_MODEL = {
    "anthropic": "claude|opus|sonnet|haiku",
    "openai": r"(chat)?gpt|codex|o[1-9]\b",
    "google": "gemini|gemma",
    "zhipu": "glm",
    "meta": "llama",
    "mistral": "mistral|mixtral|codestral|devstral|magistral",
    "alibaba": "qwen|qwq",
    "deepseek": "deepseek",
    "xai": "grok",
    "moonshot": "kimi",
    "minimax": "minimax",
    "amazon": r"nova\b",
    "cohere": "command-[ar]",
    "microsoft": r"phi-?\d",
}


def model_family(model: str | None, default: str | None) -> str:
    """The maker that the model's name shows, or else `default`, which is its adapter's family."""
    name = (model or "").lower().rpartition("/")[2]  # a provider's prefix says who hosts it, not who made it
    matches = {family: re.search(rf"(?<![a-z])({ids})", name) for family, ids in _BY_MODEL.items()}
    found = [(match.start(), family) for family, match in matches.items() if match]
    return min(found)[1] if found else default or UNKNOWN


def describe_panel(
    families: Mapping[str, str], missing: Sequence[str] = (), *, needed: bool = True
) -> dict[str, Any]:
    """A row's `panel`. `families` holds the judges that scored, and `missing` those that left trials unscored."""
    # An unknown family may be any of the known ones, so it adds none.
    names = sorted(set(families.values()) - {UNKNOWN}) or sorted(set(families.values()))
    reasons = []
    if needed and len(families) < 3:
        reasons.append(f"{len(families)} of the 3 judges needed")
    if needed and len(names) < 2:
        reasons.append(f"{len(names)} of the 2 model families needed")
    return {
        "n": len(families),
        "families": len(names),
        "family_list": "+".join(names),
        "degraded": bool(reasons),
        "reduced": bool(missing),
        "reason": "; ".join(reasons + ([f"reduced panel, without {', '.join(missing)}"] if missing else [])),
    }
