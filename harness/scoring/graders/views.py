"""What graders look at in a trial, in the forms that `claude plugin eval` gives them."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from harness.scoring.checks import cannot_see
from harness.store.trials import Trial
from harness.suite.plugin_evals.claude_tools import CLAUDE, ClaudeCall, as_claude_calls
from harness.trace.fields import decoded, table
from harness.trace.observation import Observation
from harness.workspace.changes import is_byproduct
from harness.workspace.final_workspace import FinalWorkspace, NotKept


class Failed(Exception):
    """A grader fails before its rule is tried: what it looks at is not there, or a mock ended the run."""


def compact(value: Any) -> str:
    """A value as JavaScript's JSON.stringify writes it."""
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


@dataclass
class Views:
    """One trial for its graders. `agent` is its adapter's type. What it cannot show raises NotKept."""

    trial: Trial
    observation: Observation
    workspace: FinalWorkspace
    agent: str | None

    def require_no_abort(self) -> None:
        for event in self._mock_calls:
            if why := event.get("violation"):
                raise Failed(f"the mock of {event['name']} ended the run: {why}")

    def require(self, sight: str) -> None:
        if not self.trial.sees(sight):
            raise NotKept(cannot_see(sight))

    @cached_property
    def _mock_calls(self) -> list[dict[str, Any]]:
        return [event for event in self.observation.events if event["type"] == "mock_call"]

    @cached_property
    def _new_files(self) -> list[str]:
        changes = self.workspace.changes.values()
        new = (one.path for one in changes if one.kind == "added" and not one.folder)
        return sorted(path for path in new if ".git" not in path.split("/"))

    def created(self) -> list[str]:
        """The paths of the files that the agent made."""
        if self.trial.head.setup is None:
            raise NotKept("this trace was recorded elsewhere, without its workspace")
        changes = self.workspace.changes.values()
        if any(one.omitted and one.folder and not is_byproduct(f"{one.path}/x") for one in changes):
            raise NotKept("the agent left too many files to list")
        return self._new_files

    @cached_property
    def calls(self) -> list[ClaudeCall]:
        events = self.observation.events
        calls = [call for event in events for call in as_claude_calls(event, self.agent, self._new_files)]
        if any(event["type"] == "tool_call" and event["name"] == "Skill" for event in events):
            # An agent that calls the tool by Claude Code's name would have each load counted twice.
            made = (event for event in events if event["type"] == "tool_call")
            return [call for event in made for call in as_claude_calls(event, self.agent, self._new_files)]
        return calls

    def file(self, path: str) -> bytes:
        if (data := self.workspace.read(path)) is None:
            raise Failed(f"there is no {path}")
        return data

    def text(self, target: Mapping[str, str]) -> str:
        """What a grader's `target` or `focus` names."""
        match target["source"]:
            case "file":
                return self.file(target["path"]).decode("utf-8", "replace")
            case "files":
                return "\n".join(self.created())
            case "mock_calls":
                return "\n".join(map(compact, self._mock_records()))
            case "trace":
                self.require("calls")
                return self._own_stream() or self.rebuilt_trace()
        return self.observation.answer

    def _mock_records(self) -> Iterator[dict[str, Any]]:
        for event in self._mock_calls:
            ending = {"isError": True, "verdict": "tool_error"} if event.get("error") else {"verdict": "ok"}
            yield {"tool": event["name"], "input": event.get("args"), "output": event.get("output"), **ending}

    def _own_stream(self) -> str:
        """Claude Code's output, without the echo of the prompt that only we ask it for."""
        lines = (self.trial.record.part("raw") or "").strip().split("\n") if self.agent == CLAUDE else []
        return "\n".join(line for line in lines if not table(decoded(line)).get("isReplay"))

    def rebuilt_trace(self) -> str:
        """The messages, calls and results as lines of Claude Code's stream."""
        lines = []
        root = self.observation.tree.root
        for event in self.observation.events:
            role, blocks = "assistant", list[dict[str, Any]]()
            if event["type"] == "message":
                blocks = [{"type": "text", "text": event["text"]}]
            elif event["type"] == "tool_result":
                role, failed = "user", event.get("status") not in (None, "ok")
                blocks = [{"type": "tool_result", "content": event.get("output"), "is_error": failed}]
            else:
                calls = as_claude_calls(event, self.agent, self._new_files)
                blocks = [{"type": "tool_use", "name": call.tool, "input": call.input} for call in calls]
            parent = None if event["run"] == root else event["by"]
            for block in blocks:
                message = {"role": role, "content": [block]}
                lines.append(compact({"type": role, "message": message, "parent_tool_use_id": parent}))
        return "\n".join(lines)
