"""Naming a skill in the prompt, as its user would under one agent."""

import re
from collections.abc import Sequence
from typing import Literal, NamedTuple

from harness.files import File
from harness.suite.components.kinds import Installation
from harness.suite.front_matter import front_matter
from harness.suite.model import Condition
from harness.suite.skills import Skill

CODEX_POLICY = "agents/openai.yaml"  # in a skill


def forbids_implicit_use(policy: bytes) -> bool:
    return bool(re.search(rb"(?im)^[^#\n]*allow_implicit_invocation[\"']?:\s*false\b", policy))


class Invocation(NamedTuple):
    """How the users of an agent call a skill by name."""

    sign: str = "/"  # before the name
    switch: Literal["front matter", "openai.yaml"] | None = None  # where it reads that a skill is manual-only

    def is_manual(self, skill: Skill) -> bool:
        """Whether this agent loads the skill only when its user calls it."""
        if self.switch == "front matter":
            return str(front_matter(skill).fields.get("disable-model-invocation")).lower() == "true"
        policy = skill.files.get(CODEX_POLICY, File(b"")).data
        return self.switch == "openai.yaml" and forbids_implicit_use(policy)

    def called(self, prompt: str, skills: Sequence[Skill]) -> list[Skill]:
        """The skills that a prompt calls. A slash counts only at its start."""
        lead = r"\A\s*/" if self.sign == "/" else rf"(?:\A\s*/|(?<!\S){re.escape(self.sign)})"
        names = re.findall(rf"{lead}(?:[\w.-]+:)?([\w-]+(?:\.[\w-]+)*)", prompt)
        return [skill for skill in skills if skill.name in names]

    def prompt(self, task: str, condition: Condition, layout: Installation, *, unprompted: bool) -> str:
        """What the agent is sent for a task. With `unprompted`, no skill is called that the task does not call."""
        hosted = {skill: f"{one.plugin.name}:{skill.name}" for one in layout.hosted for skill in one.skills}
        for skill in condition.skills:
            if f":{skill.name}" in task and skill not in hosted and skill.plugin_name:
                task = self._without_prefix(task, skill)
        if not (manual := list(filter(self.is_manual, condition.skills))):
            return task
        if called := self.called(task, manual):
            return (
                re.sub(rf"\A\s*/(?={re.escape(called[0].name)})", self.sign, task)
                if self.sign != "/"
                else task
            )
        wanted = [skill for skill in manual if skill not in condition.incidental]
        if unprompted or not wanted or (self.sign == "/" and self.called(task, condition.skills)):
            return task
        wanted = wanted[:1] if self.sign == "/" else wanted  # a prompt holds one slash command
        return " ".join([*(self.sign + hosted.get(skill, skill.name) for skill in wanted), task])

    def _without_prefix(self, task: str, skill: Skill) -> str:
        """The task with `plugin:skill` spelled as this agent knows a skill that was installed by itself."""
        written = rf"(?<![\w:/-])([/$]?){re.escape(f'{skill.plugin_name}:{skill.name}')}(?![\w-])"
        return re.sub(written, lambda match: (self.sign if match[1] else "") + skill.name, task)
