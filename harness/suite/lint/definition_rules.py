"""What makes a definition that runs measure the wrong thing."""

import re
from collections.abc import Iterator, Sequence

from harness.errors import suggest
from harness.suite.lint.findings import Finding, finding_for
from harness.suite.model import Definition, Task
from harness.suite.settings import Settings
from harness.suite.source import YamlSource

_LEAST_WORDS = 4  # fewer turn up in a prompt by chance
_FOR_THE_JUDGE = re.compile(
    r"\b(?:(?:evaluator|grader|judge)(?:'s)? notes?|notes? (?:to|for) (?:the )?(?:evaluator|grader))\b", re.I
)


def lint_definition(definition: Definition, settings: Settings) -> Iterator[Finding]:
    source = YamlSource(definition.path, definition.file, definition.source)

    def at(rule: str, message: str, *place: str | int) -> Finding:
        return Finding(
            definition.file, None if definition.owner else source.document.line(place), rule, message
        )

    yield from (finding_for("task-note", note) for note in definition.notes)
    yield from (finding_for("broken-task", fault) for fault in definition.faults)
    baseline, treatment = definition.baseline, definition.treatment
    tested = [name for name in treatment.skill_names if not baseline or name not in baseline.skill_names]
    if definition.kind == "activation":
        tested = [definition.skill or ""]
    for number, task in enumerate(definition.tasks):
        if task.error:
            continue
        for rule, message in _task(task, tested if baseline or task.expect_activation else ()):
            finding = at(
                rule,
                f"task {number} {message}",
                *(("tasks", number, "input") if b"tasks" in definition.source else ("input",)),
            )
            yield finding._replace(line=task.line or finding.line)
    for name in definition.adapters:
        if name not in settings.adapters and name != "command":
            message = f'no adapter is called "{name}", so this never runs under it.'
            yield at("unknown-adapter", message + suggest(name, settings.adapters), "adapters")
    if definition.kind == "activation":
        sides = {task.expect_activation for task in definition.tasks}
        if False not in sides:
            yield at(
                "no-negatives",
                "there are no negatives, so a skill that always loads would pass. Add near misses.",
                "tasks",
            )
        if True not in sides:
            yield at(
                "no-positives",
                "no prompt should load the skill, so its true positive rate is unknown.",
                "tasks",
            )
        return
    if definition.threshold > 5:
        yield at(
            "unreachable-threshold",
            f"scores end at 5, so {definition.threshold:g} is never reached.",
            "threshold",
        )
    if baseline and definition.delta_threshold > 4:
        message = f"scores run from 1 to 5, so a delta of {definition.delta_threshold:g} is never reached."
        yield at("unreachable-threshold", message, "delta_threshold")
    if baseline and (set(baseline.skills), baseline.steering) == (set(treatment.skills), treatment.steering):
        message = f'"{treatment.name}" and "{baseline.name}" hold the same, so the delta is always 0.'
        yield at("same-conditions", message, "conditions")


def _task(task: Task, skills: Sequence[str]) -> Iterator[tuple[str, str]]:
    for name in skills:
        if names_skill(task.prompt, name):
            effect = (
                "forces the load that it should test"
                if task.expect_activation
                else "tells the baseline of it"
            )
            yield "names-skill", f'names the skill "{name}", which {effect}. Ask as a user would.'
    graded = [*task.expectations, *re.split(r"\n|(?<=[.!?])\s", f"{task.criteria}\n{task.ideal}")]
    if note := _FOR_THE_JUDGE.search(task.prompt):
        yield (
            "leaks-criteria",
            f'has "{note[0]}" in its prompt, where the baseline reads it. Move it to the criteria.',
        )
    elif leak := _repeated(graded, task.prompt):
        yield "leaks-criteria", f'repeats its criteria in the prompt, where the baseline reads them: "{leak}"'
    # An ideal answer may well quote the workspace, so only criteria count there.
    criteria = [*task.expectations, *task.criteria.split("\n")]
    for path, file in task.fixture.files.items() if task.fixture else ():
        if leak := _repeated(criteria, file.data[:1_000_000].decode("utf-8", "replace")):
            yield "leaks-criteria", f'repeats its criteria in the workspace, in {path}: "{leak}"'


def names_skill(prompt: str, name: str) -> bool:
    """A name of one word, such as handoff, is also what a user would say, unless it is used as a name."""
    word = re.escape(name)
    forms = [
        rf"(?<![\w./-])[/$@]{word}",
        rf"\b{word}[`'\"]? skill",
        rf"\bskill:? [`'\"]?{word}",
        rf"`{word}(?=`)",
    ]
    forms += [rf"(?<![\w./-]){word}"] if "-" in name else [rf"\b(?:use|using|invoke) {word}"]
    return bool(re.search(rf"(?:{'|'.join(forms)})(?![\w/-]|\.\w)", prompt, re.I))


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
