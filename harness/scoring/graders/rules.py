"""The four graders that need no judge."""

import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from harness.js_patterns import JsPattern
from harness.scoring.checks import CheckResult
from harness.scoring.graders.views import Failed, Views, compact
from harness.scoring.masks import Masks
from harness.suite.model import Check
from harness.suite.plugin_evals.claude_tools import CLAUDE, TOOLS, ClaudeCall, lacks
from harness.trace.observation import lacking
from harness.workspace.final_workspace import NotKept

Spec = Mapping[str, Any]
_GLOB = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}  # the format has no braces or brackets


def grade(check: Check, views: Views, masks: Masks) -> CheckResult:
    """Raises NotKept where the trial cannot show the answer."""
    try:
        views.require_no_abort()
        passed, detail = _RULES[check.spec["type"]](check.spec, views, masks)
    except Failed as why:
        passed, detail = False, str(why)
    return CheckResult(check, "passed") if passed else CheckResult(check, "failed", detail)


def sight_of_grader(spec: Spec) -> str | None:
    """What an adapter must see for a grader of any type to have data."""
    if spec["type"] == "tool_used" and spec["tool"] == "Skill":
        return "skills"
    is_on_trace = (spec.get("target") or spec.get("focus") or {}).get("source") == "trace"
    return "calls" if is_on_trace or spec["type"] in ("tool_used", "tool_order", "baseline") else None


def _regex(spec: Spec, views: Views, masks: Masks) -> tuple[bool, str]:
    pattern, target = JsPattern(spec["pattern"], spec["flags"]), spec["target"]
    text = masks.text(views.text(target))
    wanted = int(spec["match"][6:]) if spec["match"].startswith("count:") else None
    found = int(pattern.is_in(text)) if wanted is None else pattern.count_in(text)
    if target["source"] == "trace" and not found:
        _require_whole_trace(views)
        for tool in (tool for tool in sorted(TOOLS) if re.search(rf"\b{tool}\b", pattern.source)):
            _require_counterpart(views, tool)
    where = target.get("path") or target["source"]
    if wanted is not None:
        return found == wanted, f"expected {pattern} {wanted} time(s) in {where}, found {found}"
    if spec["match"] == "not_contains":
        return not found, f"expected no {pattern} in {where}; it is there"
    return bool(found), f"expected {pattern} in {where}; it was {text[:120]!r}{'...' * (len(text) > 120)}"


def _tool_used(spec: Spec, views: Views, masks: Masks) -> tuple[bool, str]:
    fits = list(_fits(spec, spec.get("skills", {}), views, masks))
    sure, most = fits.count(True), len(fits) - fits.count(False)
    low, high = spec["min"], spec.get("max")
    outcomes = {low <= count and (high is None or count <= high) for count in range(sure, most + 1)}
    if len(outcomes) > 1:
        raise NotKept(_unsure(spec["tool"]))
    if sure < low or high is not None:
        _require_whole_trace(views)
    amount = f"at least {low}" if high is None else str(low) if low == high else f"{low} to {high}"
    return True in outcomes, f"expected {amount} matching call(s) of {spec['tool']}, found {sure}"


def _tool_order(spec: Spec, views: Views, masks: Masks) -> tuple[bool, str]:
    _require_whole_trace(views)
    firsts = []
    for step in (spec["before"], spec["after"]):
        fits = list(_fits(step, spec.get("skills", {}), views, masks))
        first = next((at for at, fit in enumerate(fits) if fit is not False), None)
        if first is None:
            return False, f"found no matching call of {step['tool']}"
        if fits[first] is None:
            raise NotKept(_unsure(step["tool"]))
        firsts.append(first)
    return firsts[0] < firsts[1], f"{spec['before']['tool']} was not called before {spec['after']['tool']}"


def _file_exists(spec: Spec, views: Views, masks: Masks) -> tuple[bool, str]:
    parts = re.split(r"(\*\*/|\*\*|\*|\?)", spec["path"])
    glob = re.compile("".join(_GLOB.get(part) or re.escape(part) for part in parts), re.S)
    created = list(map(masks.text, views.created()))
    found = list(filter(glob.fullmatch, created))
    if spec["exists"]:
        return bool(
            found
        ), f"expected a new {spec['path']}; the agent made {', '.join(created[:6]) or 'none'}"
    return not found, f"expected no new {spec['path']}; the agent made {', '.join(found[:6])}"


def _fits(wanted: Spec, skills: Spec, views: Views, masks: Masks) -> Iterator[bool | None]:
    """For each call, whether it is the wanted one. None where the trace leaves that open."""
    tool, source = wanted["tool"], wanted.get("input_match")
    views.require("skills" if tool == "Skill" and views.agent != CLAUDE else "calls")
    _require_counterpart(views, tool)
    for call in views.calls:
        if call.tool != tool:
            yield False if call.is_known or tool not in TOOLS or tool == "Skill" else None
        elif not source or any(
            JsPattern(source).is_in(masks.text(one)) for one in _inputs(call, skills, views)
        ):
            yield True
        else:
            yield False if call.is_whole or re.fullmatch(r"[^,]*file_path[^,]*", source) else None


def _inputs(call: ClaudeCall, skills: Spec, views: Views) -> Iterator[str]:
    """A call's input as JSON. Another agent's load of a skill comes under each name that Claude Code has for it."""
    yield compact(call.input)
    if call.tool == "Skill" and views.agent != CLAUDE and isinstance(call.input, dict):
        yield from (compact({"skill": name}) for name in skills.get(str(call.input.get("skill")), ()))


def _require_counterpart(views: Views, tool: str) -> None:
    if lacks(views.agent, tool):
        raise NotKept(f"{views.agent} has nothing like {tool}")


def _require_whole_trace(views: Views) -> None:
    if views.observation.missing:
        raise NotKept(lacking(views.observation))


def _unsure(tool: str) -> str:
    return f"the trace does not show whether one of this agent's calls is such a call of {tool}"


_RULES: dict[str, Callable[[Spec, Views, Masks], tuple[bool, str]]] = {
    "regex": _regex,
    "tool_used": _tool_used,
    "tool_order": _tool_order,
    "file_exists": _file_exists,
}
