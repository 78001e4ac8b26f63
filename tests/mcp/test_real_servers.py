"""Real MCP servers: their files, their secrets, their faults, and where they can run."""

import gzip
import json
import shutil
import signal
import subprocess
import sys

import pytest

from tests.mcp.programs import DESK, answers, connect, task
from tests.scale.clusters import Cluster
from tests.support import Lab, alive, wait_for

pytestmark = pytest.mark.slow
RING = task("desk ring {}", "desk ring {}", says="DING 1\nDING! 2")
TOKEN = "hunter2-hunter2"


def define(lab, *tasks, **server):
    mcp = {"desk": DESK | server, "clock": {"mock": {"now": "noon"}}}
    lab.define(tasks=list(tasks), mcp=mcp, conditions={"only": {}}, delta_threshold=0)


def test_a_server_lasts_a_trial_on_its_own_copy_and_its_key_is_the_same_elsewhere(lab, tmp_path_factory):
    define(connect(lab), RING)
    assert (
        lab.run("--trials", 2, "-n", 2).paid == (2, 0) and (lab.root / "desk/sound.txt").read_text() == "DING"
    )
    lab.run("export", "latest", lab.folder / "run.tar.gz")

    other = Lab(tmp_path_factory.mktemp("other"))
    shutil.copytree(lab.root, other.root, dirs_exist_ok=True, ignore=shutil.ignore_patterns("results"))
    other.write("desk/node_modules/a/index.js", "installed here")
    other.run("import", lab.folder / "run.tar.gz")
    assert other.run().paid == (0, 0)
    other.write("desk/sound.txt", "DONG")
    assert other.run(code=1).paid == (1, 0) and "DONG 1" in answers(other)["only-task0-trial1"]


def test_a_servers_secret_reaches_neither_store_nor_bundle_nor_key(lab):
    define(connect(lab), task("desk tell {}", says="Bearer"), env={"DESK_TOKEN": "Bearer: ${PLAIN_NAME}"})
    assert "it needs the variable PLAIN_NAME" in lab.run(code=2).out
    lab.write("desk/server.py", (server := (lab.root / "desk/server.py").read_text()) + " ")
    lab.run(code=None, env={"PLAIN_NAME": TOKEN})
    assert answers(lab)["only-task0-trial1"] == "[redacted DESK_TOKEN]"
    lab.run("export", "latest", lab.folder / "run.tar.gz")
    assert lab.run(code=None, env={"PLAIN_NAME": "another-secret"}).paid == (0, 0)
    lab.write("desk/server.py", f"import os\nexit('Refused ' + os.environ['DESK_TOKEN'][8:])\n{server}")
    assert "Refused [redacted DESK_TOKEN]" in lab.run(code=2, env={"PLAIN_NAME": TOKEN}).out
    kept = [path.read_bytes() for path in lab.results.rglob("*") if path.is_file()]
    assert TOKEN.encode() not in b"".join([*kept, gzip.decompress((lab.folder / "run.tar.gz").read_bytes())])


def test_a_server_that_does_not_start_costs_nothing_and_one_that_stops_is_no_data(lab):
    connect(lab)
    wrong = """read line; echo '{"jsonrpc": "2.0", "id": 1, "result": {}}'; sleep 600"""
    commands = {
        "absent": (["no-such-server"], "no-such-server is not a program that can be run here"),
        "silent": (["sleep", "600"], "it did not answer within 3 s"),
        "crashed": (["sh", "-c", "echo No desk. >&2; exit 4"], "it exited with 4: No desk."),
        "wrong": (["sh", "-c", wrong], "it answered wrongly"),
    }
    for name, (command, _) in commands.items():
        lab.define(name, tasks=[RING], mcp={"desk": {"command": command}}, conditions={"only": {}})
    assert lab.run(code=2, env={"EVAL_MCP_TIMEOUT": "3"}).paid == (0, 0)
    for name, (_, words) in commands.items():
        assert f"the MCP server desk did not start: {words}" in lab.rows()[name]["reason"]

    define(lab, task("desk quit {}", says="ERROR"))
    assert (
        "desk stopped during the trial: it exited with 1: The desk fell over."
        in lab.run("eval:one", code=2).out
    )
    assert lab.records("trials") == []


def test_a_server_is_written_as_in_a_mcp_json(lab):
    define(
        connect(lab), RING, type="stdio", command="${PYTHON}", args=["${FLAG:--S}", "{root}/desk/server.py"]
    )
    assert "it needs the variable PYTHON" in lab.run(code=2).out
    assert lab.run(env={"PYTHON": sys.executable}).paid == (1, 0)


def test_a_timeout_on_a_call_that_the_server_never_answers_is_no_data(lab):
    define(connect(lab), task("desk stall {}", says="DING"))
    lab.use_clock()
    assert "a call that the MCP server desk had not answered" in lab.run(code=2).out
    assert lab.records("trials") == []


def test_a_run_stops_waiting_for_a_server_that_never_answers(lab):
    define(connect(lab), RING, command=["sh", "-c", 'echo started >> "$LAB/calls"; exec sleep 600'])
    lab.run("--trials", 6, "-n", 1, code=2, env={"EVAL_MCP_TIMEOUT": "0.5"})
    assert lab.calls()["started"] == 3 and "6 of 6 trials unscored" in lab.row()["reason"]


def test_an_interrupted_run_leaves_no_server(lab):
    define(connect(lab), RING, command=["sh", "-c", 'echo $$ > "$LAB/pid"; exec sleep 600'])
    with lab.start() as running:
        wait_for(lambda: (lab.folder / "pid").exists() and (lab.folder / "pid").read_text())
        running.send_signal(signal.SIGINT)
        assert "Traceback" not in running.communicate(timeout=60)[1]
    assert running.returncode == 130 and not alive((lab.folder / "pid").read_text())


def test_a_server_on_the_sdk_gives_its_resources_and_runs_from_the_projects_environment(lab):
    connect(lab)
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", lab.root / ".venv"], check=True)
    [packages] = lab.root.glob(".venv/lib/*/site-packages")
    (packages / "outer.pth").write_text("\n".join(sys.path))
    (packages / "installed.py").write_text("WORD = 'INSTALLED'")
    lab.write("helper.py", "from installed import WORD")
    lab.write(
        "server.py",
        """
        from mcp.server import MCPServer
        from helper import WORD
        server = MCPServer("desk")
        server.tool("ring")(lambda times: WORD * times)
        server.resource("desk://hours", name="hours")(lambda: "Nine to five.")
        server.run()
        """,
    )
    calls = task('desk ring {"times": 2}', "read desk desk://hours", says="INSTALLEDINSTALLED\nNine to five.")
    define(lab, calls, command=[".venv/bin/python", "{root}/server.py"])
    lab.run()


def test_servers_work_in_a_sandbox_without_a_network_and_cannot_leave_it(lab):
    if not (bwrap := shutil.which("bwrap")):
        pytest.skip("bubblewrap is not installed")
    (lab.folder / "bin/bwrap").symlink_to(bwrap)
    connect(lab).configure(sandbox="bwrap", sandbox_network=False)
    lab.env["EVAL_SANDBOX_WRITE"] = str(lab.folder / "calls")
    lab.write("desk/server.py", f"import os\nassert not os.listdir({str(lab.root / 'definitions')!r})")
    define(lab, RING, task("clock now {}", 'sh find "$TMPDIR" -name sound.txt', says="noon"))
    assert "FileNotFoundError" in lab.run(code=2).out
    connect(lab).run()
    assert answers(lab)["only-task1-trial1"] == "noon"


def test_servers_work_on_a_worker_without_the_project_and_with_its_own_secret(lab, tmp_path_factory):
    pytest.importorskip("distributed")
    told = task("clock now {}", "desk tell {}", says="noon")
    define(connect(lab), RING, told, env={"DESK_TOKEN": "${PLAIN_NAME}"})
    with Cluster(tmp_path_factory.mktemp("cluster")) as cluster:
        cluster.schedule()
        cluster.add(PLAIN_NAME=TOKEN)
        cluster.ready()
        made = lab.run("--cluster", cluster.address, "--json")
    assert cluster.calls()["agent"] == 2 and not lab.calls() and TOKEN not in json.dumps(made.json)
    assert answers(lab)["only-task1-trial1"] == "noon\n[redacted DESK_TOKEN]"
    assert lab.run().paid == (0, 0)
