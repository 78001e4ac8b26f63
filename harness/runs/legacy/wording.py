"""Facts that earlier folders hold only within a row's words. Nothing else reads a message for its meaning."""

import re
from fractions import Fraction

from harness.runs.details import Adaptive
from harness.scoring.row import Row
from harness.suite.settings import ALIASES


def gates_missed(row: Row) -> dict[str, Fraction]:
    """The gates that a FAIL of the bash harness names in its reason."""
    found = re.findall(r"< (threshold|delta_threshold) (-?\d*\.?\d+)", row.reason)
    return {name: Fraction(gate) for name, gate in found}


def needed_adapters(row: Row) -> list[str]:
    before, _, names = row.reason.partition("needs adapter:")
    words = [] if before else [word.strip("`*[]\"'") for word in re.split(r"[\s,/]+", names)]
    return [ALIASES.get(word, word) for word in words if word and word != "or"]


def adaptive(row: Row) -> Adaptive | None:
    bounds = re.fullmatch(r"adaptive, (\d+) to (\d+)", row.inputs.get("sample", {}).get("trials", ""))
    return Adaptive(trials=int(bounds[1]), max_trials=int(bounds[2])) if bounds else None


def agent(row: Row) -> tuple[str | None, str | None]:
    """The tool's version and the model in `env_id`, which is ADAPTER:VERSION:MODEL:judges=JUDGES."""
    version, _, model = (row.env_id or "").partition(":judges=")[0].partition(":")[2].partition(":")
    return None if version in ("", "unknown") else version, model or None


def judge_models(row: Row) -> dict[str, str]:
    return dict(re.findall(r"([^+]+?)\((.*?)\)(?:\+|$)", (row.env_id or "").partition(":judges=")[2]))
