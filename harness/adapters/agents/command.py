"""Any program as agent or judge: the prompt on stdin, and text or events on stdout."""

import json
import os
from typing import Any

from harness.adapters import AdapterConfig, Finished, Launch, ProgramAdapter, Reply, Request
from harness.adapters.helpers.user_state import write_settings
from harness.adapters.mcp.serving import mcp_json, write_mcp_json
from harness.adapters.program import plain_text
from harness.trace.events import parse_events


class CommandAdapter(ProgramAdapter):
    conversations = "turn by turn"

    def __init__(self, config: AdapterConfig) -> None:
        super().__init__(config)
        if config.output == "events":
            self.capabilities = frozenset({"calls", "skills", "cost"})
        if config.mcp:
            self.mcp_tool_names = "mcp__{server}__{tool}"

    def identity(self) -> dict[str, Any]:
        return {**super().identity(), "output": self.config.output or "text"}

    def launch(self, request: Request) -> Launch:
        env = {"EVAL_TRIAL": str(request.index), "EVAL_MODEL": request.model}
        env |= {"EVAL_TURN": str(request.turn), "EVAL_HISTORY": os.devnull}
        if request.history:
            lines = "".join(json.dumps(event) + "\n" for event in request.history)
            env["EVAL_HISTORY"] = str(write_settings(request.scratch / "history.jsonl", lines))
        env["EVAL_MCP_CONFIG"] = write_mcp_json(request, mcp_json(request))
        return Launch(self.extra_args(request), env)

    def read(self, request: Request, launch: Launch, finished: Finished) -> Reply:
        if self.config.output == "events":
            text = finished.stdout.decode("utf-8", "replace")
            return Reply(parse_events(text, torn=finished.ending != "finished"))
        answer = plain_text(finished.stdout).rstrip("\n")
        return Reply([{"type": "message", "text": answer}] if answer.strip() else [])
