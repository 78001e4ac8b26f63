from typing import Literal

from harness.adapters import AdapterConfig, Finished, Launch, ProgramAdapter, Reply, Request


class AcmeConfig(AdapterConfig):
    effort: Literal["low", "high"] = "low"


class Acme(ProgramAdapter):
    config: AcmeConfig
    config_model = AcmeConfig
    program = "acme"
    family = "acme-labs"
    secret_variables = ("ACME_LICENCE",)
    python_package = "eval-harness-acme"

    def launch(self, request: Request) -> Launch:
        return Launch([request.role, "--effort", self.config.effort, *self.options(request)])

    def read(self, request: Request, launch: Launch, finished: Finished) -> Reply:
        return Reply([{"type": "message", "text": finished.stdout.decode("utf-8", "replace")}])
