"""The prompts that a skill is tuned on, each with the definition and the task that it runs as."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from harness.experiments.tuning.prompts import Prompt
from harness.suite.drafts import draft_reason
from harness.suite.loading import Suite, all_skills
from harness.suite.model import Definition, Task


class Source(NamedTuple):
    definition: Definition
    task: Task


def sources_of(
    suite: Suite, definitions: Sequence[Definition], warn: Callable[[str], None], *, together: bool
) -> dict[Prompt, Source]:
    """Each prompt of one skill's definitions, once.

    `together` installs every skill, and adds the prompts that should load another as ones that must not load it.
    """
    if together:
        definitions = [_among_all(suite, definition) for definition in definitions]
    by_id: dict[str, dict[Prompt, Source]] = defaultdict(dict)
    for definition in definitions:
        for task in definition.tasks:
            if task.error:
                warn(f"{task.error} It is left out.")
            else:
                prompt = Prompt(task.prompt, bool(task.expect_activation))
                by_id[prompt.id].setdefault(prompt, Source(definition, task))
    for prompt, source in _of_neighbours(suite, definitions[0]) if together else ():
        by_id.setdefault(prompt.id, {prompt: source})
    found = {}
    for same in by_id.values():
        prompt, source = next(iter(same.items()))
        if len({one.should_load for one in same}) == 1:
            found[prompt] = source
        else:
            warn(
                f'{source.definition.file}: "{prompt.text[:60]}" both should and should not load. It is left out.'
            )
    return found


def _among_all(suite: Suite, definition: Definition) -> Definition:
    skills = {skill.name: skill for skill in (*all_skills(suite), *definition.treatment.skills)}
    together = definition.treatment._replace(name="together", skills=tuple(skills.values()))
    return definition._replace(conditions=(together,))


def _of_neighbours(suite: Suite, own: Definition) -> Iterator[tuple[Prompt, Source]]:
    for entry in suite.entries:
        if (
            isinstance(entry, Definition)
            and entry.skill != own.skill
            and not (entry.retired or draft_reason(entry))
        ):
            for task in (task for task in entry.tasks if task.expect_activation and not task.error):
                yield (
                    Prompt(task.prompt, False, entry.skill),
                    Source(own, task._replace(expect_activation=False)),
                )
