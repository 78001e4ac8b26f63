"""`init --draft`: what the writer is asked for a skill's cases, and how its reply becomes two definitions."""

import contextlib
import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import yaml
from pydantic import BaseModel, Field

from harness.authoring.briefing import skill_excerpt, skill_text
from harness.authoring.drafts import Draft
from harness.errors import InputError
from harness.graph.nodes.writing import Unreadable
from harness.graph.tools import Endpoint
from harness.suite.definitions import Library, read_definition
from harness.suite.drafts import says_todo
from harness.suite.lint.definition_rules import lint_definition
from harness.suite.model import Definition, Task
from harness.suite.parsing import Document, without_comments
from harness.suite.schema import Text
from harness.suite.skills import Skill
from harness.suite.source import YamlSource, validate
from harness.wording import one_line

TAG = "model-written"
_MOST_CHARS = 100_000  # of a reply
_COPIED_WORDS = 7  # in a row; fewer turn up in a prompt by chance
_GIVEAWAYS = {  # by lint's rule
    "names-skill": "names the skill",
    "leaks-criteria": "tells what is expected",
    "asks-for-load": "expects the skill to load, which judges cannot see",
}
_QUESTION = """\
Write test cases for a skill: instructions that an AI agent loads when it finds them relevant.

{skill}

Write three lists.

"tasks": 4 requests that show whether the skill makes the agent's work better. Each is given to an agent that has \
the skill and to one that does not, in an empty folder, with nobody to answer questions. So put any data or code \
that it needs into the request. Say what the user wants, and never how the skill goes about it: an agent without \
the skill must not learn its steps, rules, formats or terms from the request. Give each task 3 to 5 "expectations": \
statements that a judge can check from the answer and the files alone, that work which follows the skill meets, and \
that a capable agent without it often would not. None may be about loading or using the skill.

"should_fire": 20 requests for which the agent should load the skill. Write as different real users would: short and \
long, formal and careless, some with details of their own situation, and some that share no keyword with the skill's \
description. Make each a different need, and none a paraphrase of another.

"near_misses": 20 requests for which it should not. Each shares words or a subject with the skill, but needs \
something else. Leave out any on which reasonable people would disagree.

No request may name the skill or copy a phrase from it. Use the language that the skill's users would write in.

End your reply with one JSON object in this form:
{{"tasks": [{{"input": "...", "expectations": ["...", "..."]}}], "should_fire": ["..."], "near_misses": ["..."]}}"""


class _Case(BaseModel, defer_build=True):
    input: Text
    expectations: list[Text] = Field(min_length=1, max_length=20)


class _Reply(BaseModel, defer_build=True):
    tasks: list[_Case] = Field(min_length=1, max_length=20)
    should_fire: list[Text] = Field(min_length=1, max_length=100)
    near_misses: list[Text] = Field(min_length=1, max_length=100)


class Written(NamedTuple):
    """One definition, as the writer filled it in."""

    text: str
    notes: list[str]  # on what was left out, and what lint still finds


def question(skill: Skill, writer: Endpoint) -> str:
    return _QUESTION.format(skill=skill_excerpt(skill, writer))


def read_reply(reply: str, skill: Skill, drafts: tuple[Draft, Draft], library: Library) -> list[Written]:
    """The judged and the activation draft with a reply's cases in them. Raises Unreadable."""
    try:
        cases = validate(_Reply, Document(_last_object(reply), ""))
        judged = [case.model_dump() for case in cases.tasks]
        prompts = [
            {"input": prompt, "expect_activation": expect}
            for expect, side in ((True, cases.should_fire), (False, cases.near_misses))
            for prompt in side
        ]
        return [
            _filled(one, tasks, skill, library) for one, tasks in zip(drafts, (judged, prompts), strict=True)
        ]
    except InputError as error:
        raise Unreadable(
            f"its cases are not valid: {error.cause.partition('. Also')[0].rstrip('.')}"
        ) from None


def _last_object(reply: str) -> Any:
    if len(reply) > _MOST_CHARS:
        raise Unreadable(f"its reply has {len(reply)} characters, and the limit is {_MOST_CHARS}")
    starts = [found.start() for found in re.finditer(r'\{\s*"(?:tasks|should_fire|near_misses)"', reply)]
    with contextlib.suppress(IndexError, ValueError, RecursionError):
        return json.JSONDecoder(strict=False).raw_decode(without_comments(reply[starts[-1] :]))[0]
    raise Unreadable("its reply ends in no whole JSON object with the three lists")


def _filled(draft: Draft, tasks: list[dict[str, Any]], skill: Skill, library: Library) -> Written:
    """The draft with those of the tasks that are fair. Raises Unreadable if that is under half of any kind."""
    shown, whole = library.settings.shown(draft.path), _definition(draft, _text(draft, tasks), library)
    faults = list(_faults(whole, skill, library))
    for kind in {task.expect_activation for task in whole.tasks}:
        own = [
            fault for task, fault in zip(whole.tasks, faults, strict=True) if task.expect_activation is kind
        ]
        if 2 * own.count(None) < len(own):
            raise Unreadable(f"most requests of one list are unfit; one {next(filter(None, own))}")
    text = _text(draft, [task for task, fault in zip(tasks, faults, strict=True) if not fault])
    notes = [f"Left out of {shown}: a request that {fault}" for fault in faults if fault]
    return Written(
        text, [*notes, *map(str, lint_definition(_definition(draft, text, library), library.settings))]
    )


def _faults(definition: Definition, skill: Skill, library: Library) -> Iterator[str | None]:
    """For each task, why it is unfit, if it is."""
    phrases, seen = _phrases(skill_text(skill)), set()
    for task in definition.tasks:
        words = tuple(_words(task.prompt))
        if words in seen:
            fault: str | None = "is there twice"
        elif not words or says_todo(task.prompt, ""):
            fault = "is a placeholder"
        elif not phrases.isdisjoint(_phrases(task.prompt)):
            fault = "copies words from the skill"
        else:
            fault = _giveaway(definition, task, library)
        seen.add(words)
        yield fault and f'{fault}: "{one_line(task.prompt)[:80]}"'


def _giveaway(definition: Definition, task: Task, library: Library) -> str | None:
    findings = lint_definition(definition._replace(tasks=(task,)), library.settings)
    return next((_GIVEAWAYS[one.rule] for one in findings if one.rule in _GIVEAWAYS), None)


def _words(text: str) -> list[str]:
    return re.findall(r"\w+", text.casefold())


def _phrases(text: str) -> set[tuple[str, ...]]:
    words = _words(text)
    return {tuple(words[start : start + _COPIED_WORDS]) for start in range(len(words) - _COPIED_WORDS + 1)}


def _definition(draft: Draft, text: str, library: Library) -> Definition:
    source = YamlSource(draft.path, library.settings.shown(draft.path), text.encode())
    return read_definition(source, library, retired=False)


class _Dumper(yaml.SafeDumper):
    """Writes text of several lines as a block, which is easier to review."""

    def represent_scalar(self, tag: str, value: Any, style: str | None = None) -> yaml.ScalarNode:
        return super().represent_scalar(tag, value, "|" if "\n" in value else style)


def _text(draft: Draft, tasks: list[dict[str, Any]]) -> str:
    schema, head = draft.text.partition("\ntasks:\n")[0].rpartition("\n#")[0].split("\n", 1)
    mark = "# A model wrote these tasks. Review each, and then take this comment and the tag out."
    written = yaml.dump({"tasks": tasks}, Dumper=_Dumper, allow_unicode=True, sort_keys=False, width=110)
    return f"{schema}\n{mark}\ntags: [{TAG}]\n{head}\n{written}"
