"""On a cluster the agent is the one that its key names, or the run says why it cannot be."""

import json
import subprocess

import pytest

from harness import limits
from harness.adapters.executor import WorkspaceError
from harness.adapters.registry import create
from harness.cluster.agent_files import files_to_send
from harness.suite.adapter_config import AdapterConfig

READS = 'tone=$(cat "${0%/*}"/NAME 2>/dev/null); [ $role = agent ] && { echo "tone: ${tone:-none}"; exit; }\n'


def agent_that_reads(lab, name):
    pytest.importorskip("distributed")
    script = (lab.root / "agent.sh").read_text()
    lab.write("agent.sh", script.replace("skilled=;", READS.replace("NAME", name) + "skilled=;"))
    tasks = [{"input": "Greet.", "checks": [{"output": {"contains": "tone: warm"}}]}]
    lab.write("fixtures/tool.yaml", json.dumps({"install": "echo 1 > version"}))
    lab.define(tasks=tasks, conditions=None, skill="one", delta_threshold=None, fixture="tool")


@pytest.mark.slow
def test_an_agent_finds_a_file_that_its_command_does_not_name(lab):
    agent_that_reads(lab, "conf/*.txt")
    lab.write("conf/tone.txt", "warm")
    lab.run("--cluster", "local", "-n", 1, "--trials", 1)
    assert lab.row()["score"] == 5
    assert json.loads(lab.records("trials")[0].read_text())["head"]["installed"]


@pytest.mark.slow
def test_an_agent_that_reads_a_private_file_is_refused_until_that_is_listed(lab):
    agent_that_reads(lab, ".env")
    lab.write(".env", "warm")
    refused = lab.run("--cluster", "local", "-n", 1, code=2)
    assert "seems to read .env" in refused.text and "adapters.mine.inputs" in refused.text and not lab.calls()
    lab.adapter(inputs=[".env"])
    lab.run("--cluster", "local", "-n", 1, "--trials", 1)


def sent(lab, confined=False, **keys):
    config = AdapterConfig(**{"type": "command", "command": ("sh", "{root}/agent.sh")} | keys)
    paths = files_to_send(create(config.named("mine", lab.root)), [lab.root / "definitions"], confined)
    return {path.relative_to(lab.root).as_posix() for path in paths}


def test_criteria_secrets_and_what_git_ignores_stay_here(lab):
    for name in ("definitions/a.yaml", ".env.local", "keys/id", "node_modules/a/b", "conf/tone"):
        lab.write(name, "x")
    lab.write(".gitignore", "keys/\n")
    (lab.root / "conf/up").symlink_to("..")
    (lab.root / "outside").symlink_to(lab.folder / "version")
    subprocess.run(["git", "init", "-q"], cwd=lab.root, env=lab.env, check=True)
    assert sent(lab) == {"agent.sh", "judge.sh", "eval-harness.toml", ".gitignore", "conf/tone"}
    assert sent(lab, confined=True) == {"agent.sh"}
    assert sent(lab, command=("cat",)) == set()
    with pytest.raises(WorkspaceError, match="seems to read keys"):
        sent(lab, args=("--keys", "{root}/keys"))


def test_a_project_too_large_to_send_needs_inputs(lab):
    with lab.write("data.bin", b"").open("wb") as file:
        file.truncate(limits.FOLDER_BYTES + 1)
    with pytest.raises(WorkspaceError, match=r"too large .* adapters\.mine\.inputs"):
        sent(lab)
    assert sent(lab, inputs=("judge.sh",)) == {"agent.sh", "judge.sh"}
