"""Which adapters are installed, what the project uses each as, and whether they answer."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from harness.adapters.protocol import Role
from harness.adapters.registry import AdapterError
from harness.graph.calls import Caller
from harness.graph.project import Project
from harness.graph.session import Session
from harness.graph.tools import Endpoint
from harness.suite.adapter_config import installed_configs


@dataclass
class Examined:
    """What is known of one adapter and model. The fields are those of `--json`."""

    adapter: str
    model: str | None = None
    used_as: Sequence[str] = ()
    installed: bool = False
    version: str | None = None
    answers: bool | None = None  # None where it was not asked
    reason: str | None = None


def examine_adapters(project: Project, *, probe: bool) -> list[Examined]:
    """Every known adapter, the project's agent first. With `probe` it makes a paid call to each that is installed."""
    uses, unusable = _endpoints(project)
    caller = Session(project).caller if probe else None

    @project.cancellation.active()
    def examine(endpoint: Endpoint) -> Examined:
        return _examine(endpoint, uses[endpoint], caller)

    with ThreadPoolExecutor(8) as pool:
        return [*pool.map(examine, uses), *unusable]


def _endpoints(project: Project) -> tuple[dict[Endpoint, list[str]], list[Examined]]:
    """Every known adapter with what the project uses it as, the agent first; and those that cannot be loaded."""
    uses, unusable = {project.agent: ["agent"]}, []
    for judge in project.judges if project.settings.judges else ():
        uses.setdefault(judge.endpoint, []).append(f"judge {judge.name}")
    if project.settings.writer:
        uses.setdefault(project.writer, []).append("writer")
    used, adapters = {endpoint.tool.name for endpoint in uses}, project.settings.adapters
    for name, config in installed_configs(project.settings.root).items():
        adapters.setdefault(name, config)
    for name in (name for name in adapters if name not in used):
        try:
            uses[project.endpoint(name, None)] = []
        except AdapterError as error:
            unusable.append(Examined(name, reason=str(error)))
    return uses, unusable


def _examine(endpoint: Endpoint, uses: list[str], caller: Caller | None) -> Examined:
    tool = endpoint.tool
    if absent := tool.absent():
        return Examined(tool.name, endpoint.model, uses, reason=absent)
    line = Examined(tool.name, endpoint.model, uses, installed=True, version=tool.installed)
    if caller and (uses or not tool.adapter.probe_on_request):
        role: Role = "judge" if uses and "agent" not in uses else "agent"
        line.reason = caller.denied(endpoint, role)
        line.answers = not line.reason
    return line
