"""Everything that a row rests on, part by part, so that drift can be named."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from harness.graph.check_inputs import check_inputs, comparable
from harness.graph.component_inputs import component_inputs, condition_inputs, server_inputs
from harness.graph.conversations import writer_key
from harness.graph.plan import Plan
from harness.graph.project import Project
from harness.graph.tools import Judge, same_version
from harness.hashing import ALGORITHM, digest_bytes, short
from harness.scoring.activation import gates_from_environment
from harness.suite.model import Agent, Check
from harness.workspace.fixtures import fixture_digest

Inputs = dict[str, dict[str, str]]
KINDS = {
    "skill": "SKILL-DRIFT",
    "definition": "DEF-DRIFT",
    "checks": "DEF-DRIFT",
    "sample": "DEF-DRIFT",
    "judge": "JUDGE-DRIFT",
    "env": "ENV-DRIFT",
}
HASH_NAMES = {"skill": "skill_hash", "definition": "def_hash", "judge": "judge_hash", "env": "env_id"}
VERSION, DEFAULT_MODEL = "tool version", "tool-default"
_SEPARATOR = " | "


class Drift(NamedTuple):
    """One part of a row's inputs that is no longer as it was."""

    group: str
    part: str
    before: str | None
    after: str | None

    @property
    def kind(self) -> str:
        return KINDS[self.group]

    def __str__(self) -> str:
        if self.before is None or self.after is None:
            return f"{self.part} {'added' if self.before is None else 'removed'}"
        return f"{self.part} changed ({self.before} -> {self.after})"


def inputs_of(project: Project, plan: Plan, versions: Sequence[str] = ()) -> Inputs:
    """All that the row of a plan that runs rests on. `versions` made its trials; by default, the current one."""
    definition = plan.definition
    judges = project.judges_for(definition)
    trials = f"adaptive, {plan.trials} to {plan.rule.max_trials}" if plan.rule else str(plan.trials)
    is_played = any(task.conversation and task.conversation.user for task in definition.tasks)
    player = {"writer that plays the user": short(writer_key(project))} if is_played else {}
    return {
        "skill": component_inputs(project, definition),
        "definition": _definition(project, plan),
        "sample": {"trials": trials},
        "judge": judge_inputs(project, judges),
        "env": _environment(project, definition.treatment.agent, versions) | panel_inputs(judges) | player,
    } | check_inputs(definition)


def judge_inputs(project: Project, judges: Sequence[Judge]) -> dict[str, str]:
    return {"judge template": short(project.template)} if judges else {}


def panel_inputs(judges: Sequence[Judge]) -> dict[str, str]:
    return {f"judge {judge.name}": judge.digest[:12] for judge in judges}


def panel_id(judges: Sequence[Judge]) -> str:
    """The end of a row's `env_id`, which names the judges and their models."""
    named = sorted((judge.name, judge.endpoint.model or DEFAULT_MODEL) for judge in judges)
    return "judges=" + "+".join(f"{name}({model})" for name, model in named)


def _definition(project: Project, plan: Plan) -> dict[str, str]:
    definition = plan.definition
    conditions = condition_inputs(definition)
    timeout = definition.former_timeout or definition.timeout
    parts = {"conditions": short([conditions, definition.skill]), "timeout": f"{timeout:g}"}
    if definition.kind == "activation":
        gates = gates_from_environment()
        parts["gates"] = f"TPR {gates.tpr_min:g}, FPR {gates.fpr_max:g}"
    else:
        parts["threshold"] = f"{definition.threshold:g}"
        parts["delta_threshold"] = f"{definition.delta_threshold:g}"
        log_analysis = [definition.show_calls, definition.max_tool_calls, definition.max_retries]
        parts["log_analysis"] = short(log_analysis)
        if project.settings.require_effect:
            parts["require_effect"] = "true"
    return parts | task_inputs(plan)


def task_inputs(plan: Plan) -> dict[str, str]:
    """The parts of a definition's inputs that say what its tasks ask and how they are scored."""
    parts = {}
    for number, task in enumerate(plan.definition.tasks):
        parts[f"task {number} prompt"] = short(task.prompt)
        if task.conversation:
            parts[f"task {number} conversation"] = short(task.conversation.script)
            parts[f"task {number} max_turns"] = str(task.conversation.max_turns)
        criteria = [task.criteria, task.ideal, task.expectations, task.expect_activation]
        parts[f"task {number} criteria"] = short(criteria)
        if task.checks:
            parts[f"task {number} checks"] = short([_check(check) for check in task.checks])
        if task.session:
            parts[f"task {number} session"] = short(task.session.key)
        parts |= {f"task {number} {name}": value for name, value in server_inputs(task.servers).items()}
        if fixture := plan.fixtures.get(number):
            parts[f"task {number} fixture"] = fixture_digest(fixture)[:12]
    return parts


def task_hashes(parts: Mapping[str, str]) -> dict[int, str]:
    """For each task among these parts of a definition's inputs, a hash that its number is no part of."""
    tasks: dict[int, dict[str, str]] = {}
    for name, value in parts.items():
        if match := re.fullmatch(r"task ([0-9]{1,9}) (.+)", name):
            tasks.setdefault(int(match[1]), {})[match[2]] = value
    return {number: short(own) for number, own in tasks.items()}


def _check(check: Check) -> list[Any]:
    source = check.source and digest_bytes(check.source[1])
    return [
        check.kind,
        check.spec,
        check.conditions,
        check.timeout,
        source,
        *map(digest_bytes, check.reads),
        *filter(None, [check.turn]),
    ]


def invocation_hash(identity: Mapping[str, Any]) -> str:
    """The hash of a tool's identity without its files, each of which is a part by itself."""
    return short({name: value for name, value in identity.items() if name != "files"})


def _environment(project: Project, agent: Agent, versions: Sequence[str]) -> dict[str, str]:
    settings, (tool, model) = project.settings, project.endpoint(*agent)
    parts = {"adapter": invocation_hash(tool.identity), "model": model or DEFAULT_MODEL}
    parts |= {path: value[:12] for path, value in tool.identity.get("files", {}).items()}
    if known := sorted(versions) or ([] if tool.version is None else [tool.version]):
        parts[VERSION] = _SEPARATOR.join(known)
    if settings.epoch:
        parts["epoch"] = settings.epoch
    if settings.sandbox != "none":
        parts["sandbox"] = settings.sandbox + ("" if settings.sandbox_network else ", offline")
    return parts


def identity_fields(project: Project, inputs: Inputs) -> dict[str, Any]:
    """The fields of a row that say what it rests on."""
    env = inputs["env"]
    panel = panel_id(project.judges if inputs["judge"] else ())
    return {
        "hash_algorithm": ALGORITHM,
        "skill_hash": short(inputs["skill"]) if inputs["skill"] else "no-skill",
        "def_hash": short(inputs["definition"]),
        "judge_hash": inputs["judge"].get("judge template"),
        "env_id": f"{project.settings.adapter}:{env.get(VERSION) or 'unknown'}:{env['model']}:{panel}",
        "env_hash": short(env),
        "inputs": inputs,
    }


def drift(before: Mapping[str, Mapping[str, str]], after: Inputs, policy: str) -> list[Drift]:
    """The parts that differ. Tool versions are compared under `policy`, and only where both are known."""
    found = []
    for group in KINDS:
        both = before.get(group, {}), after.get(group, {})
        old, new = comparable(*both) if group == "checks" else both
        for part in sorted({*old, *new}):
            was, now = old.get(part), new.get(part)
            is_version = group == "env" and part == VERSION
            if not (_versions_agree(was, now, policy) if is_version else was == now):
                found.append(Drift(group, part, was, now))
    return found


def _versions_agree(was: str | None, now: str | None, policy: str) -> bool:
    return was is None or now is None or all(same_version(one, now, policy) for one in was.split(_SEPARATOR))
