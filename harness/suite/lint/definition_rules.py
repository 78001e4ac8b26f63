"""What makes a definition that runs measure the wrong thing."""

import re
from collections.abc import Iterable, Iterator

from harness.errors import suggest
from harness.suite.adapter_config import installed_configs
from harness.suite.lint.findings import LintFinding, finding_for
from harness.suite.mcp.servers import servers_key
from harness.suite.model import Condition, Definition, Task
from harness.suite.settings import Settings
from harness.suite.source import YamlSource

_LEAST_WORDS = 4  # fewer turn up in a prompt by chance
_FOR_THE_JUDGE = re.compile(
    r"\b(?:(?:evaluator|grader|judge)(?:'s)? notes?|notes? (?:to|for) (?:the )?(?:evaluator|grader))\b", re.I
)


def lint_definition(definition: Definition, settings: Settings) -> Iterator[LintFinding]:
    yield from (finding_for("task-note", note) for note in definition.notes)
    yield from (finding_for("broken-task", fault) for fault in definition.faults)
    source = YamlSource(definition.path, definition.file, definition.source)

    def line(*at: str | int) -> int | None:
        return None if definition.owner else source.document.line(at)

    for key, rule, message in _definition_faults(definition, settings):
        yield LintFinding(definition.file, line(key), rule, message)
    for number, task in enumerate(definition.tasks):
        at = ("tasks", number, "input") if b"tasks" in definition.source else ("input",)
        for rule, message in () if task.error else _task_faults(task, definition):
            yield LintFinding(definition.file, task.line or line(*at), rule, f"task {number} {message}")


def _definition_faults(definition: Definition, settings: Settings) -> Iterator[tuple[str, str, str]]:
    """The key, the rule and the message of each fault outside the tasks."""
    for name in definition.adapters:
        if name not in settings.adapters and name not in ("command", *installed_configs(settings.root)):
            message = f'no adapter is called "{name}", so this never runs under it.'
            yield "adapters", "unknown-adapter", message + suggest(name, settings.adapters)
    if definition.kind == "activation":
        sides = {task.expect_activation for task in definition.tasks}
        if False not in sides:
            message = "there are no negatives, so a skill that always loads would pass. Add near misses."
            yield "tasks", "no-negatives", message
        if True not in sides:
            message = "no prompt should load the skill, so its true positive rate is unknown."
            yield "tasks", "no-positives", message
        return
    baseline, treatment = definition.baseline, definition.treatment
    if definition.threshold > 5:
        message = f"scores end at 5, so {definition.threshold:g} is never reached."
        yield "threshold", "unreachable-threshold", message
    if baseline and definition.delta_threshold > 4:
        message = f"scores run from 1 to 5, so a delta of {definition.delta_threshold:g} is never reached."
        yield "delta_threshold", "unreachable-threshold", message
    if baseline and _held(baseline) == _held(treatment):
        message = f'"{treatment.name}" and "{baseline.name}" hold the same, so the delta is always 0.'
        yield "conditions", "same-conditions", message


def _held(condition: Condition) -> tuple[object, ...]:
    return set(condition.skills), set(condition.plugins), condition.steering, servers_key(condition.servers)


def _task_faults(task: Task, definition: Definition) -> Iterator[tuple[str, str]]:
    """The rule and the message of each way in which a task gives the game away."""
    if task.expect_activation:
        tested, effect = [definition.skill or ""], "forces the load that it should test"
    else:
        baseline, effect = definition.baseline, "tells the baseline of it"
        tested = [n for n in definition.treatment.skill_names if baseline and n not in baseline.skill_names]
    for name in tested:
        if names_skill(task.prompt, name):
            yield "names-skill", f'names the skill "{name}", which {effect}. Ask as a user would.'
    graded = [*task.expectations, *re.split(r"\n|(?<=[.!?])\s", f"{task.criteria}\n{task.ideal}")]
    if asked := next(
        (text for text in graded if asks_for_load(text, definition.treatment.skill_names)), None
    ):
        cure = "Use a trigger prompt" if definition.owner else "Use a skill_loaded check"
        blind = "which judges are never shown"
        yield "asks-for-load", f'asks whether the skill loaded, {blind}: "{asked.strip()[:100]}". {cure}.'
    if note := _FOR_THE_JUDGE.search(task.prompt):
        message = f'has "{note[0]}" in its prompt, where the baseline reads it. Move it to the criteria.'
        yield "leaks-criteria", message
    elif leak := _repeated(graded, task.prompt):
        yield "leaks-criteria", f'repeats its criteria in the prompt, where the baseline reads them: "{leak}"'
    # An ideal answer may well quote the workspace, so only criteria count there.
    criteria = [*task.expectations, *task.criteria.split("\n")]
    for path, file in task.fixture.files.items() if task.fixture else ():
        if leak := _repeated(criteria, file.data[:1_000_000].decode("utf-8", "replace")):
            yield "leaks-criteria", f'repeats its criteria in the workspace, in {path}: "{leak}"'


def names_skill(prompt: str, name: str) -> bool:
    """Whether a prompt names a skill. One word, such as handoff, counts only where it is used as a name."""
    if name.casefold() not in prompt.casefold():  # compiling patterns for each skill is most of lint's time
        return False
    word = re.escape(name)
    forms = [rf"(?<![\w./-])[/$@]{word}", rf"`{word}(?=`)"]
    forms += [rf"\b{word}[`'\"]? skill", rf"\bskill:? [`'\"]?{word}"]
    forms += [rf"(?<![\w./-]){word}"] if "-" in name else [rf"\b(?:use|using|invoke) {word}"]
    return bool(re.search(rf"(?:{'|'.join(forms)})(?![\w/-]|\.\w)", prompt, re.I))


def asks_for_load(statement: str, names: Iterable[str]) -> bool:
    """Whether a criterion is about a skill's loading, and not about the work."""
    named = "|".join(re.escape(name) for name in names if name.casefold() in statement.casefold()) or "skill"
    skill = rf"(?:(?:the|this|a) )?(?:[`'\"/]*(?:{named})[`'\"]* )?skill\b(?!['’]s|[-/(])"
    loads = r"(?:load|invok|activat|trigger)(?:e|es|s|ed|ing)?"
    forms = [
        r"^expected (?:skills?|activation):",
        rf"\b{loads} {skill}",
        rf"\b(?:uses?|used|calls?|called) (?:the Skill tool|(?:the )?[`'\"/]*(?:{named})[`'\"]* skill\b(?!['’]s))",
        r"\bskill (?:(?:is|was|gets|should|must|be|not|correctly) )+(?:loaded|invoked|activated|triggered|used)\b",
        r"\bskill (?:(?:should|must|does|not) )*(?:load|activate|trigger|fire)s?(?=$|[.,;]| (?:on|for|when)\b)",
        rf"\b(?:reads?|loads?|opens?|consults?) (?:the |its )?(?:skill['’]s |(?:{named})[ /])?`?SKILL\.md",
    ]
    return bool(re.search("|".join(forms), statement, re.I))


def _repeated(statements: list[str], text: str) -> str | None:
    """The first statement that stands in `text` word for word."""
    words = f" {' '.join(_words(text))} "
    for statement in statements:
        wanted = _words(re.sub(r"^\W*(?:score )?\d\W", "", statement, flags=re.I))
        if len(wanted) >= _LEAST_WORDS and f" {' '.join(wanted)} " in words:
            return statement.strip()[:100]
    return None


def _words(text: str) -> list[str]:
    return re.findall(r"\w+", text.lower())
