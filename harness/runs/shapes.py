"""What commands rely on in a row and in its details. A folder may be edited, or someone else's."""

from typing import Any

from harness.runs.folder import Row


def each(shape: Any, names: str) -> dict[str, Any]:
    return dict.fromkeys(names.split(), shape)


# A shape is a type, [shape] for a list, a tuple of shapes, {str: shape} for a mapping, or a dict of fields.
# "name?" may be null or absent.
ROW = {
    **each(str, "id? name? adapter? reason? kind? skill? known_gap? treatment? baseline? effect?"),
    **each(str, "skill_hash? def_hash? judge_hash? env_id? hash_algorithm?"),
    **each(float, "score? without_score? delta? threshold? true_positive_rate? false_positive_rate?"),
    **each(int, "trials? activated? activation_total? tp? fp? tn? fn?"),
    **each([str], "judges? warnings advice? reported_models?"),
    **each((float, float), "delta_interval? true_positive_rate_interval? false_positive_rate_interval?"),
    "cost": {str: {"trials": int, **each(float | None, "input_tokens output_tokens cost_usd seconds")}},
    "task_scores?": [{"task": int, "condition": str, "scores": [float | None]}],
    "inputs?": {str: {str: str}},
}
_TASK = {**each(str, "prompt criteria ideal error?"), "expectations": [str]}
_TRIAL = {
    **each(int, "task trial calls? repeats?"),
    **each(str, "condition cause? result? key? digest? ending? output?"),
    "score?": float,
    "judges?": [str],
    "judgments?": {str: {"score": int, "reason?": str}},
    "silent?": {str: str},
    "checks?": [each(str, "check outcome detail")],
}
DETAILS = {
    "definition": {
        **each(float, "threshold delta_threshold max_tool_calls max_retries"),
        "file": str,
        "show_calls": bool,
        "tags": [str],
        "conditions": [{"name": str}],
        "tasks": [_TASK],
    },
    "trials": [_TRIAL],
}


def fits(value: Any, shape: Any) -> bool:
    if isinstance(shape, list):
        return isinstance(value, list) and all(fits(item, shape[0]) for item in value)
    if isinstance(shape, tuple):
        return isinstance(value, list) and len(value) == len(shape) and all(map(fits, value, shape))
    if isinstance(shape, dict) and str in shape:
        return isinstance(value, dict) and all(fits(item, shape[str]) for item in value.values())
    if isinstance(shape, dict):
        return isinstance(value, dict) and misfit(value, shape) is None
    if shape in (str, bool) or value is None:
        return isinstance(value, shape)
    return type(value) in ((int,) if shape is int else (int, float)) and abs(value) < 1e15


def misfit(value: Row, fields: dict[str, Any]) -> str | None:
    """The first field that is not as its shape says."""
    for key, shape in fields.items():
        name = key.removesuffix("?")
        if not (name != key and value.get(name) is None) and not (name in value and fits(value[name], shape)):
            return name
    return None
