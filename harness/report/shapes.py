"""What reports read of a run folder's files. These may be old, edited or someone else's, so none is trusted."""

from typing import Any

from harness.files import encode
from harness.runs.shapes import each
from harness.workspace.changes import cut_middle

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


ROW = {
    **each(str, "id name adapter kind status reason known_gap skipped_for skill treatment baseline stopped"),
    **each(str, "effect no_interval pass_rate_of hash_algorithm skill_hash def_hash judge_hash env_id"),
    **each(float, "score with_score without_score delta threshold delta_threshold pass_rate"),
    **each(float, "true_positive_rate false_positive_rate"),
    **each(INTERVAL, "delta_interval pass_rate_interval"),
    **each(INTERVAL, "true_positive_rate_interval false_positive_rate_interval"),
    **each(int, "trials total tp fp tn fn unscored activated activation_total trials_to_settle"),
    **each(bool, "noise_floor_hit synthesised"),
    **each([str], "judges warnings advice reported_models"),
    "inputs": {str: {str: str}},
    "gates": each(float, "tpr_min fpr_max"),
    "panel": {"degraded": bool, "reason": str},
    "cost": {str: {"trials": int, **each(float, "input_tokens output_tokens cost_usd seconds")}},
    "task_scores": [
        {"task": int, "condition": str, "scores": [float], "causes": [{"trial": int, "cause": str}]}
    ],
}
TASK = {
    **each(str, "prompt name criteria ideal fixture error"),
    **each([str], "expectations checks"),
    "expect_activation": bool,
}
TRIAL = {
    **each(int, "task trial"),
    **each(float, "score seconds"),
    **each(str, "condition result cause record output digest ending"),
    **each([str], "judges loaded"),
    "judgments": {str: {"score": float, "reason": str, "expectations": [{"met": bool, "evidence": str}]}},
    "silent": {str: str},
    "checks": [each(str, "check outcome detail")],
}
DETAILS = {
    "definition": {
        **each(str, "file description"),
        "tags": [str],
        "conditions": [{"name": str, "skills": [str], "steering": [str]}],
        "tasks": [TASK],
    },
    "trials": [TRIAL],
}
ACTIVATION_LINE = {**each(str, "id skill input result cause"), "expect": bool}
META = {
    **each(str, "tool tool_version timestamp commit"),
    "finished": bool,
    "config": each(str, "model epoch"),
    "judges": {"live": [str], "excluded": str, "models": {str: str}},
    "calls": {"made": each(int, "agent judge"), "reused": each(int, "agent judge"), "cost_usd": float},
}
COLLISIONS = {
    **each(str, "adapter date"),
    **each([str], "skills causes"),
    "rows": [{"skill": str, "taken_by": {str: int}, **each(int, "prompts none undecided")}],
    "collisions": [each(str, "skill taken_by input")],
}
