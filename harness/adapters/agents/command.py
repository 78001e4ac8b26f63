"""Any program as agent or judge: the prompt on stdin, and text or events on stdout."""

from typing import Any

from harness.adapters.program import Launch, ProgramAdapter, plain_text
from harness.adapters.protocol import Reply, Request
from harness.execution.process import Finished
from harness.suite.adapter_config import AdapterConfig
from harness.trace.events import parse_events


class CommandAdapter(ProgramAdapter):
    def __init__(self, config: AdapterConfig) -> None:
        super().__init__(config)
        if config.output == "events":
            self.capabilities = frozenset({"calls", "skills", "cost"})

    def identity(self) -> dict[str, Any]:
        return {**super().identity(), "output": self.config.output or "text"}

    def launch(self, request: Request) -> Launch:
        return Launch(
            self.extra_args(request), {"EVAL_TRIAL": str(request.index), "EVAL_MODEL": request.model}
        )

    def read(self, request: Request, launch: Launch, finished: Finished) -> Reply:
        if self.config.output == "events":
            text = finished.stdout.decode("utf-8", "replace")
            return Reply(parse_events(text, torn=finished.ending != "finished"))
        answer = plain_text(finished.stdout).rstrip("\n")
        return Reply([{"type": "message", "text": answer}] if answer.strip() else [])
