"""What reports read of a run folder's files. These may be old, edited or someone else's, so none is trusted."""

from typing import Any

from harness.agents.changes import cut_middle
from harness.files import encode

_TEXT_CHARS = 20_000
_LARGEST = 1e15
INTERVAL = object()


def conform(value: Any, shape: Any) -> Any:
    """`value` with exactly the fields of `shape`. Whatever is absent or of another type is None or empty.

    A shape is a type, INTERVAL, `[shape]` for a list, `{str: shape}` for a mapping, or a dict of fields.
    """
    if isinstance(shape, list):
        return [conform(item, shape[0]) for item in value] if isinstance(value, list) else []
    if isinstance(shape, dict):
        given = value if isinstance(value, dict) else {}
        if str in shape:
            return {name: conform(item, shape[str]) for name, item in given.items()}
        return {name: conform(given.get(name), part) for name, part in shape.items()}
    if shape is INTERVAL:
        bounds = conform(value, [float])
        return sorted(bounds) if len(bounds) == 2 and None not in bounds else None
    if shape is str:
        return encode(cut_middle(value, _TEXT_CHARS)).decode() if isinstance(value, str) else ""
    if shape is bool:
        return value if isinstance(value, bool) else None
    return value if type(value) in (int, shape) and abs(value) < _LARGEST else None


def _all(shape: Any, names: str) -> dict[str, Any]:
    return dict.fromkeys(names.split(), shape)


ROW = {
    **_all(str, "id name adapter kind status reason known_gap skipped_for skill treatment baseline stopped"),
    **_all(str, "effect no_interval pass_rate_of hash_algorithm skill_hash def_hash judge_hash env_id"),
    **_all(float, "score with_score without_score delta threshold delta_threshold pass_rate"),
    **_all(float, "true_positive_rate false_positive_rate"),
    **_all(INTERVAL, "delta_interval pass_rate_interval"),
    **_all(INTERVAL, "true_positive_rate_interval false_positive_rate_interval"),
    **_all(int, "trials total tp fp tn fn unscored activated activation_total trials_to_settle"),
    **_all(bool, "noise_floor_hit synthesised"),
    **_all([str], "judges warnings advice reported_models"),
    "inputs": {str: {str: str}},
    "gates": _all(float, "tpr_min fpr_max"),
    "panel": {"degraded": bool, "reason": str},
    "cost": {str: {"trials": int, **_all(float, "input_tokens output_tokens cost_usd seconds")}},
    "task_scores": [
        {"task": int, "condition": str, "scores": [float], "causes": [{"trial": int, "cause": str}]}
    ],
}
TASK = {
    **_all(str, "prompt name criteria ideal fixture error"),
    **_all([str], "expectations checks"),
    "expect_activation": bool,
}
TRIAL = {
    **_all(int, "task trial"),
    **_all(float, "score seconds"),
    **_all(str, "condition result cause record output digest ending"),
    **_all([str], "judges loaded"),
    "judgments": {str: {"score": float, "reason": str, "expectations": [{"met": bool, "evidence": str}]}},
    "silent": {str: str},
    "checks": [_all(str, "check outcome detail")],
}
DETAILS = {
    "definition": {
        **_all(str, "file description"),
        "tags": [str],
        "conditions": [{"name": str, "skills": [str], "steering": [str]}],
        "tasks": [TASK],
    },
    "trials": [TRIAL],
}
ACTIVATION_LINE = {**_all(str, "id skill input result cause"), "expect": bool}
META = {
    **_all(str, "tool tool_version timestamp commit"),
    "finished": bool,
    "config": _all(str, "model epoch"),
    "judges": {"live": [str], "excluded": str, "models": {str: str}},
    "calls": {"made": _all(int, "agent judge"), "reused": _all(int, "agent judge"), "cost_usd": float},
}
COLLISIONS = {
    **_all(str, "adapter date"),
    **_all([str], "skills causes"),
    "rows": [{"skill": str, "taken_by": {str: int}, **_all(int, "prompts none undecided")}],
    "collisions": [_all(str, "skill taken_by input")],
}
