"""A definition for each case."""

import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from harness.errors import InputError
from harness.files import content_or_nothing, encode
from harness.hashing import digest
from harness.suite.definitions import Library
from harness.suite.front_matter import front_matter
from harness.suite.mcp.servers import Server
from harness.suite.model import GRADER, Broken, Check, Condition, Definition, Entry, Task
from harness.suite.plugin_evals import agents
from harness.suite.plugin_evals.arms import WITH, Treatments, enclosing_plugin
from harness.suite.plugin_evals.finding import suite_of
from harness.suite.plugin_evals.mocks import servers_of
from harness.suite.plugin_evals.reading import Reader, WrittenCase, main_file, read_case
from harness.suite.plugin_evals.schema import Baseline
from harness.suite.plugin_evals.workspace import fixture_of
from harness.suite.plugins import Plugin
from harness.suite.schema import as_id

_TIMEOUT = 300.0
_NO_GATE = -4.0  # the least delta that there is


def entries_of(folders: Iterable[Path], library: Library) -> Iterator[Entry]:
    treatments = Treatments(library)
    return (_entry(folder, library, treatments) for folder in folders)


def _entry(folder: Path, library: Library, treatments: Treatments) -> Entry:
    settings, path = library.settings, main_file(folder)
    known = _id(folder, None, suite_of(folder, None))
    try:
        plugin = enclosing_plugin(folder)
        suite = suite_of(folder, plugin)
        known, reader = _id(folder, plugin, suite), Reader(settings, plugin.path if plugin else suite.parent)
        case = read_case(folder, reader)
        treatment = treatments.of(case, plugin, reader.top, agents.agent_for(case, settings))
        return _definition(known, case, treatment, suite, reader)
    except InputError as error:
        return Broken(known, folder.name, "eval", settings.shown(path), path, error, owner=folder)


def _id(folder: Path, plugin: Plugin | None, suite: Path) -> str:
    """The plugin's name and the way from it to the case, without the usual folders: `PLUGIN.GROUP.CASE`."""
    top = plugin.path if plugin else suite.parent
    steps = [step for step in folder.relative_to(top).parts[:-1] if step not in ("evals", "skills")]
    return as_id(".".join([plugin.name if plugin else top.name, *steps, folder.name]))


def _definition(
    known: str, case: WrittenCase, treatment: Condition, suite: Path, reader: Reader
) -> Definition:
    settings, keys, path = reader.settings, case.keys, main_file(case.folder)
    session = agents.session_of(case, reader)
    servers = servers_of(suite, case.folder, [whole.plugin for whole in treatment.plugins], reader)
    # An earlier conversation would carry the plugin into the baseline.
    has_baseline = bool(treatment.plugins or treatment.skills) and not session.history
    faults = tuple(agents.refusals(case, session, servers, treatment, settings))
    errors = list(map(str, faults))
    if (script := case.context.scaffold_script) and not settings.scaffold:
        cause = f"scaffold_script: {script} runs as you, so only with --scaffold. Read it first."
        errors.append(str(case.remark("scaffold_script", cause)))
    task = Task(
        case.prompt,
        name=keys.name or case.folder.name,
        checks=tuple(_checks(case, treatment, servers, has_baseline, reader)),
        fixture=fixture_of(case, suite, reader),
        error=" ".join(errors) or None,
        servers=servers,
        session=session,
    )
    return Definition(
        id=known,
        name=keys.name or case.folder.name,
        kind="eval",
        file=settings.shown(path),
        path=path,
        source=content_or_nothing(path),
        conditions=(treatment, Condition("baseline", agent=treatment.agent))[: 1 + has_baseline],
        tasks=(task,),
        skill=treatment.skills[0].name if len(treatment.skills) == 1 else None,
        description=keys.description,
        notes=(
            *case.notes,
            *agents.lost_history(case, session, settings),
            *agents.misspelt_tools(case),
            *(() if errors else agents.differences(case, settings)),
        ),
        faults=faults,
        owner=case.folder,
        tags=keys.tags,
        trials=keys.runs,
        timeout=float(settings.forced_timeout or keys.timeout_seconds or settings.timeout or _TIMEOUT),
        case_threshold=settings.case_threshold,
        threshold=1 + 4 * settings.case_threshold,
        delta_threshold=_NO_GATE,
    )


def _checks(
    case: WrittenCase, treatment: Condition, servers: Sequence[Server], has_baseline: bool, reader: Reader
) -> Iterator[Check]:
    specs = [one.grader.model_dump(exclude_none=True) for one in case.graders]
    apart = [has_baseline and _needs_the_plugin(spec, servers) for spec in specs]
    for (grader, place), spec, is_apart in zip(case.graders, specs, apart, strict=True):
        spec["scored"] = not is_apart or all(apart)
        if _only_the_plugin_passes(spec, treatment, servers):
            spec["one_sided"] = True
        if "Skill" in (step.get("tool") for step in (spec, spec.get("before", {}), spec.get("after", {}))):
            spec["skills"] = _other_names(treatment)
        reads: tuple[bytes, ...] = ()
        if isinstance(grader, Baseline):
            if not (path := case.folder / grader.baseline_file).is_file():
                cause = f'baseline_file: there is no "{grader.baseline_file}" in the case\'s folder.'
                raise place.error(("baseline_file",), cause)
            reads, spec["reference"] = (encode(text := reader.text(path)),), digest(text)
        yield Check(GRADER, spec, () if spec["scored"] else (WITH,), reads=reads)


def _other_names(treatment: Condition) -> dict[str, list[str]]:
    """For each skill, what Claude Code may call it: by the name that it declares, and after its plugin's."""
    prefixes = {skill: f"{whole.name}:" for whole in treatment.plugins for skill in whole.skills}
    names = {}
    for skill in treatment.skills:
        own = skill.name, str(front_matter(skill).fields.get("name") or skill.name)
        names[skill.name] = sorted(
            {before + name for name in own for before in ("", prefixes.get(skill, ""))}
        )
    return names


def _needs_the_plugin(spec: dict[str, Any], servers: Sequence[Server]) -> bool:
    """Whether the format leaves this grader out of the score where a case has two arms."""
    if "arm" in spec:
        return bool(spec["arm"] == "with-only")
    return _reads_its_mocks(spec, servers) or (spec["type"] == "tool_used" and spec["tool"] == "Skill")


def _reads_its_mocks(spec: dict[str, Any], servers: Sequence[Server]) -> bool:
    is_on_calls = (spec.get("target") or spec.get("focus") or {}).get("source") == "mock_calls"
    return is_on_calls and bool(servers) and all(server.plugin for server in servers)


def _only_the_plugin_passes(spec: dict[str, Any], treatment: Condition, servers: Sequence[Server]) -> bool:
    """Whether a grader asks for a call that an agent without the plugin cannot make.

    That is a call of a skill or of the plugin's server, or one that names a part of it, as `PLUGIN:AGENT` does.
    """
    steps = [spec] if spec.get("min") else [spec.get("before", {}), spec.get("after", {})]
    if any(re.match(r"Skill$|mcp__plugin_", step.get("tool", "")) for step in steps):
        return True
    if spec.get("match") in ("not_contains", "count:0"):
        return False
    patterns = [step.get("input_match", "") for step in steps]
    signs = [f"{re.escape(whole.name)}:" for whole in treatment.plugins]
    if spec.get("target", {}).get("source") == "trace":
        patterns, signs = [spec["pattern"]], [*signs, r"Skill\b", "mcp__plugin_"]
    is_named = any(re.search(rf"(?<![\w-]){sign}", pattern) for sign in signs for pattern in patterns)
    return is_named or _reads_its_mocks(spec, servers)
