"""`run --dry-run`: what each definition would take. It hashes nothing, starts nothing and writes nothing."""

from functools import partial
from typing import TYPE_CHECKING

from harness.api.results import Preview
from harness.errors import InputError
from harness.graph.plan import skip_reason, trials_for, warnings_of
from harness.report.text import count
from harness.suite.model import Broken, Entry
from harness.suite.settings import Settings

if TYPE_CHECKING:
    from harness.experiments.rejudging.subjects import Subject


def preview_definition(settings: Settings, entry: Entry) -> Preview:
    preview = partial(Preview, entry.id, entry.name, entry.kind)
    if isinstance(entry, Broken):
        return preview("ERROR", entry.error)
    if reason := skip_reason(entry, settings):
        return preview("SKIP", reason)
    try:
        warnings = warnings_of(entry)
    except InputError as error:
        return preview("ERROR", str(error))
    trials, conditions = trials_for(entry, settings), len(entry.conditions)
    shape = f"{count(len(entry.tasks), 'task')} x {count(conditions, 'condition')} x {count(trials, 'trial')}"
    errors = [task.error for task in entry.tasks if task.error]
    sound = [task for task in entry.tasks if not task.error]
    return preview(
        status="ERROR" if errors else "READY",
        reason=" ".join(errors) or shape,
        agent_calls=trials * conditions * len(sound),
        judge_calls=trials * conditions * sum(task.judged for task in sound) * _panel_size(settings),
        warnings=warnings,
    )


def preview_subject(settings: Settings, subject: "Subject") -> Preview:
    """The preview of a recorded row that `--judge-only` would score again."""
    preview = partial(Preview, subject.row.id, subject.row.name, "eval")
    if isinstance(subject.entry, Broken):
        return preview("ERROR", f"{subject.entry.error} (a dry run does not ask git)")
    outputs, judges = subject.outputs_to_judge(), _panel_size(settings)
    return preview(
        "READY", f"{count(outputs, 'output')} x {count(judges, 'judge')}", judge_calls=outputs * judges
    )


def _panel_size(settings: Settings) -> int:
    return len(settings.judges) or 1
