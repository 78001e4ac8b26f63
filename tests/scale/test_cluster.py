"""`--cluster` through the real command, with a real scheduler and real workers."""

import json
import os
import shutil
import signal
import socket
import subprocess

import psutil
import pytest

from tests.scale.clusters import Network, measured, repository
from tests.support import REPOSITORY, alive, wait_for

slow = pytest.mark.slow
EDIT = "cat project/code.txt > seen.txt; git -C project log --all --format=%s >> seen.txt; ls -R .agents >> skills"
# The first calls finish. The later ones say who they are, and stay.
STAY = '[ "$(grep -c "^agent$" "$LAB/calls")" -gt {after} ] && {{ echo $$ >> "$LAB/staying"; sleep 600; }}'


def staying(worker):
    path = worker.folder / "staying"
    return path.read_text().split() if path.exists() else []


def suite(lab):
    """Skills, steering, a local repository, an install command, changed files, and the adapter's own files."""
    commit = repository(lab, lab.root / "upstream")
    fixture = {"repo": "upstream", "commit": commit, "install": "echo ready > installed"}
    lab.write("fixtures/old.yaml", json.dumps(fixture))
    lab.write("lib/edit.sh", f'[ "$role" = agent ] && [ -d project ] && {{ {EDIT}; }} 2>/dev/null\n')
    script = (lab.root / "agent.sh").read_text()
    lab.write("agent.sh", script.replace("skilled=;", '. "${0%/*}/lib/edit.sh"; skilled=;'))
    lab.write("version.sh", "echo agent 1.0.0\n")
    lab.adapter(inputs=["lib/*.sh"], version_command=["sh", "{root}/version.sh"])
    checks = [
        {"run": 'test "$(cat seen.txt)" = "$(printf "bug\\nbug")"'},
        {"file": {"path": "project/installed"}},
    ]
    lab.define("one", fixture="old", checks=checks)
    lab.define("two", tasks=2)
    lab.panel(a="claude-x", b="gpt-x")


def local_rows(lab):
    """The rows of a run on this machine, of which nothing is kept."""
    lab.run("-n", 2)
    rows = measured(lab.rows())
    assert {row["status"] for row in rows.values()} == {"PASS"}
    shutil.rmtree(lab.results)
    (lab.folder / "calls").write_text("")
    return rows


def test_a_missing_extra_is_named(lab):
    lab.define()
    (lab.folder / "sitecustomize.py").write_text("import sys\nsys.modules['distributed'] = None\n")
    refused = lab.run("--cluster", "local", code=3, env={"PYTHONPATH": str(lab.folder)})
    assert 'the "cluster" extra' in refused.err and not lab.calls()


@slow
def test_a_cluster_that_cannot_be_used_is_one_clear_error(lab, cluster):
    lab.define()
    lab.env["EVAL_CLUSTER_TIMEOUT"] = "2"
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{reserved.getsockname()[1]}"
        assert f"cannot reach the cluster {address}" in lab.run("--cluster", address, code=2).err
    assert "tcp://HOST:PORT" in lab.run("--cluster", "pigeon://127.0.0.1:1", code=3).err
    cluster.schedule()
    lab.env["EVAL_CLUSTER_TIMEOUT"] = "10"  # this connection must be made, also on a busy machine
    assert "has no workers" in lab.run("--cluster", cluster.address, code=2).err
    assert not lab.calls() and not lab.run_folders()


@slow
def test_a_local_cluster_gives_a_local_runs_rows_and_starts_only_for_work(lab):
    suite(lab)
    rows = local_rows(lab)
    lab.hook("agent", 'tr "\\0" " " < /proc/$PPID/cmdline > "$LAB/parent"; env > "$LAB/environment"')
    first = lab.run("--cluster", "local", "-n", 3)
    assert (first.paid, first.err) == ((18, 36), "") and measured(lab.rows()) == rows
    assert "multiprocessing" in (lab.folder / "parent").read_text()
    assert "OMP_NUM_THREADS" not in (lab.folder / "environment").read_text()
    assert not list((lab.folder / "tmp").glob("eval-harness-*"))
    again = lab.run("--cluster", "local", env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert again.paid == (0, 0) and "harness.cluster" in again.err and "distributed" not in again.err


@slow
def test_rows_match_a_local_run_when_a_worker_on_another_host_is_killed(lab, cluster):
    suite(lab)
    rows = local_rows(lab)
    network = Network(cluster)
    host, enter = network.host(without=lab.folder)
    cluster.schedule(host=host, before=enter)
    for _ in range(2):
        host, enter = network.host(without=lab.folder)
        cluster.add(host=host, before=enter)
    cluster.ready()
    doomed, survivor = cluster.workers
    doomed.hook("agent", STAY.format(after=2))
    survivor.hook("agent", 'until [ -f "$LAB/go" ]; do sleep 0.1; done')

    enter = network.host(without=cluster.folder)[1]
    run = lab.start("--cluster", cluster.address, "--json", before=enter)
    cluster.enter_context(run)
    cluster.callback(run.kill)
    wait_for(lambda: len(staying(doomed)) == 2)  # without -n, every thread of the cluster has a call
    doomed.process.kill()
    (survivor.folder / "go").touch()
    out, err = run.communicate(timeout=300)

    assert run.returncode == 0 and "Traceback" not in err, err
    for lost in (rows, found := measured(lab.rows())):
        retried = sum(sum(row.pop("retried").values()) for row in lost.values())
        lost["one"].pop("warnings", None)
    assert (found, retried) == (rows, 2) and not lab.calls()
    calls, made = json.loads(out)["calls"], cluster.calls()
    assert calls["made"] == {"agent": 20, "judge": 36} == {role: made[role] for role in ("agent", "judge")}
    assert (calls["lost"], calls["repeated"]) == (2, 2) and lab.meta()["calls"]["repeated"] == 2
    assert "calls lost on the cluster: 2; made again: 2" in err
    assert not any(map(alive, staying(doomed))) and not survivor.leftovers()
    assert lab.run().paid == (0, 0)


@slow
def test_lost_calls_count_against_the_budget_and_a_lost_cluster_ends_the_run(lab, cluster):
    lab.define()
    lab.env["EVAL_CLUSTER_TIMEOUT"] = "5"
    cluster.schedule()
    first, second = cluster.add(threads=1), cluster.add(threads=1)
    cluster.ready()
    first.hook("agent", STAY.format(after=0))
    second.hook("agent", STAY.format(after=0))
    with lab.start("--cluster", cluster.address, "--max-calls", 1, "--json") as run:
        wait_for(lambda: staying(first) or staying(second))
        killed, other = (first, second) if staying(first) else (second, first)
        killed.process.kill()
        out, _ = run.communicate(timeout=120)
    calls = json.loads(out)["calls"]
    assert (run.returncode, calls["lost"], calls["repeated"], cluster.calls()["agent"]) == (2, 1, 0, 1)

    with lab.start("--cluster", cluster.address) as run:
        wait_for(lambda: staying(other))
        cluster.scheduler.kill()
        _, err = run.communicate(timeout=120)
    assert run.returncode == 2 and "no longer answers" in err and "Traceback" not in err, err
    assert lab.row()["status"] == "ERROR" and not lab.records("trials")
    wait_for(lambda: not any(map(alive, staying(other))))


@slow
def test_a_worker_that_falls_silent_is_given_up(lab, cluster):
    lab.define()
    cluster.schedule(DASK_DISTRIBUTED__SCHEDULER__WORKER_TTL="15s")
    frozen, _ = cluster.add(threads=1), cluster.add(threads=1)
    frozen.hook("agent", STAY.format(after=0))
    cluster.ready()
    with lab.start("--cluster", cluster.address) as run:
        cluster.callback(run.kill)
        wait_for(lambda: staying(frozen))
        frozen.process.send_signal(signal.SIGSTOP)
        _, err = run.communicate(timeout=120)
    assert run.returncode == 0 and "calls lost on the cluster: 1; made again: 1" in err, err


@slow
def test_workers_that_differ_are_refused_and_the_client_needs_no_cli(lab, cluster):
    lab.define()
    lab.adapter(command=["the-agent"], version_command=["the-agent", "--version"])
    (cluster.folder / "sitecustomize.py").write_text("import harness\nharness.__version__ = '0.0.0'\n")
    cluster.schedule()
    fit = [cluster.add(), cluster.add()]
    newer, bare, outdated = cluster.add(), cluster.add(), cluster.add(PYTHONPATH=str(cluster.folder))

    def install(machine):
        (program := machine.folder / "bin/the-agent").write_text(
            "#!/bin/sh\n" + (lab.root / "agent.sh").read_text()
        )
        program.chmod(0o755)

    for worker in (*fit, newer, outdated):
        install(worker)
    (newer.folder / "version").write_text("agent 2.0.0\n")
    cluster.ready()
    err = lab.run("--cluster", cluster.address).err
    assert 'it has version "agent 2.0.0", and this run uses "agent 1.0.0"' in err
    assert "the-agent is not executable" in err and "it has eval-harness 0.0.0" in err
    assert sum(worker.calls()["agent"] for worker in fit) == 6 == cluster.calls()["agent"]
    assert bare.calls()["judge"] and not outdated.calls()
    assert lab.meta()["tool_version"] == "agent 1.0.0" and "CURRENT" in lab.run("list").out

    install(lab)  # where the client has the tool, its version is the one that counts
    (lab.folder / "version").write_text("agent 3.0.0\n")
    lab.run("--cluster", cluster.address, code=2)
    assert "no worker can run mine" in lab.row()["reason"] and cluster.calls()["agent"] == 6

    (lab.folder / "version").write_text("agent 2.0.0\n")
    newer.hook("agent", 'echo "agent 2.0.1" > "$LAB/version"; echo >> "$0"')
    changed = lab.run("--cluster", cluster.address, "-n", 1, code=2, env={"EVAL_CLUSTER_TIMEOUT": "5"})
    assert "mine was changed there during the run" in changed.err
    assert newer.calls()["agent"] == 1 and len(lab.records("trials")) == 6


@slow
def test_a_worker_without_access_costs_no_result(lab, cluster):
    lab.define()
    cluster.schedule()
    cluster.add(), cluster.add()
    cluster.ready()
    for broken in cluster.workers:  # in one of the turns it is the one that is probed
        for worker in cluster.workers:
            for role in ("probe", "agent"):
                worker.hook(role, "echo no login >&2; exit 1" if worker is broken else "")
        lab.run("--cluster", cluster.address, "--epoch", broken.folder.name)
        assert lab.row()["unscored"] == 0
    assert cluster.calls()["probe"] == 3 and cluster.calls()["agent"] > 12


@slow
def test_a_worker_that_would_choose_another_model_is_refused(lab, cluster):
    lab.define()
    lab.adapter("claude-code", command=["sh", "{root}/agent.sh"])
    cluster.schedule()
    cluster.add(ANTHROPIC_MODEL="another")
    cluster.ready()
    refused = lab.run("--cluster", cluster.address, "--adapter", "claude-code", code=2)
    assert "differs from the client in the environment variables that choose the model" in refused.err
    assert not cluster.calls()


@slow
def test_secrets_stay_where_they_are_and_files_travel_once(lab, cluster):
    lab.define(tasks=2)
    lab.write("fixtures/skills/one/large.txt", "a skill's own words\n" * 1000)
    lab.env["CLIENT_TOKEN"] = "the-clients-secret"
    (cluster.folder / "sitecustomize.py").write_text(
        "import os, harness.cluster.host as host\n"
        "def receive(run, blobs, plain=host.receive):\n"
        "    with open(os.environ['LAB'] + '/received', 'a') as log:\n"
        "        log.writelines(host.digest_bytes(blob) + '\\n' for blob in blobs)\n"
        "    plain(run, blobs)\n"
        "def obey(message, plain=host._obey):\n"
        "    with open(os.environ['LAB'] + '/messages', 'ab') as log:\n"
        "        log.write(message)\n"
        "    return plain(message)\n"
        "host.receive, host._obey = receive, obey\n"
    )
    cluster.schedule()
    worker = cluster.add(WORKER_TOKEN="the-workers-secret", PYTHONPATH=str(cluster.folder))
    worker.hook("agent", "env | grep _TOKEN > kept.txt; cat kept.txt")
    cluster.ready()
    lab.run("--cluster", cluster.address)
    stored = b"".join(path.read_bytes() for path in lab.results.rglob("*") if path.is_file())
    assert b"WORKER_TOKEN=[redacted WORKER_TOKEN]" in stored
    assert b"-secret" not in stored and b"CLIENT_TOKEN" not in stored
    messages = (worker.folder / "messages").read_bytes()
    assert b"the-clients-secret" not in messages and str(lab.folder).encode() not in messages
    assert messages.count(b"a skill's own words") == 1000
    received = (worker.folder / "received").read_text().split()
    assert len(received) == len(set(received)) == 6  # agent, judge, settings, and the skill's three files


@slow
def test_another_packages_adapter_runs_on_the_workers_that_have_it(lab, cluster):
    package = {"PYTHONPATH": str(REPOSITORY / "tests/adapters/acme")}
    lab.define(trials=1)
    lab.adapter(type="acme_adapter:Acme", effort="high", version_command=["sh", "-c", "echo 1.0"])
    cluster.schedule()
    able, unable = cluster.add(**package), cluster.add()
    able.hook("agent", 'echo "$*"')
    cluster.ready()
    lab.run("--cluster", cluster.address, env=package)
    assert (able.calls()["agent"], unable.calls()["agent"]) == (2, 0)
    assert all("--effort high" in path.read_text() for path in lab.latest.glob("outputs/*"))


@slow
def test_a_file_that_comes_back_damaged_is_not_filed(lab, cluster):
    lab.define(trials=1)
    (cluster.folder / "sitecustomize.py").write_text(
        "from harness.cluster.messages import BlobSet\n"
        "BlobSet.__setitem__ = lambda self, digest, data: dict.__setitem__(self, digest, data[1:])\n"
    )
    cluster.schedule()
    cluster.add(PYTHONPATH=str(cluster.folder)).hook("agent", "echo words > kept.txt")
    cluster.ready()
    assert "came back damaged" in lab.run("--cluster", cluster.address, code=2).err
    assert not lab.records("trials")


@slow
def test_a_stopped_run_ends_its_own_calls_on_the_workers_and_no_others(lab, cluster):
    lab.define("one")
    lab.define("two")
    cluster.schedule()
    worker = cluster.add(threads=4)
    worker.hook("agent", STAY.format(after=1))
    cluster.ready()
    with lab.start("eval:one", "--cluster", cluster.address, "-n", 1) as first:
        cluster.callback(first.kill)
        wait_for(lambda: staying(worker))
        with lab.start("eval:two", "--cluster", cluster.address, "-n", 2) as second:
            wait_for(lambda: len(staying(worker)) == 3)
            second.send_signal(signal.SIGINT)
            _, err = second.communicate(timeout=60)
        assert second.returncode == 130 and "run the same command again" in err and "Traceback" not in err
        firsts, *seconds = staying(worker)
        wait_for(lambda: not any(map(alive, seconds)) and len(worker.leftovers()) == 1)
        assert alive(firsts)
        first.kill()
    wait_for(lambda: not alive(firsts))
    worker.hook("agent")
    before = worker.calls()["agent"]
    lab.run("--cluster", cluster.address)
    assert worker.calls()["agent"] - before == 11


@slow
def test_workers_keep_the_sandbox_or_are_refused(lab, cluster):
    lab.define()
    lab.configure(sandbox="bwrap")
    cluster.schedule()
    log = str(cluster.folder / "worker-0/calls")
    able, unable = cluster.add(EVAL_SANDBOX_WRITE=log), cluster.add()
    (able.folder / "bin/bwrap").symlink_to(shutil.which("bwrap"))
    able.hook("agent", "exit 1")  # out of sight in the sandbox
    cluster.ready()
    assert "bwrap is not on PATH" in lab.run("--cluster", cluster.address).err
    assert able.calls()["agent"] == 6 and not unable.calls()


@slow
def test_over_tls_only_a_client_with_a_certificate_is_served(lab, cluster):
    key, certificate = cluster.folder / "cluster.key", cluster.folder / "cluster.pem"
    request = "openssl req -x509 -newkey rsa:2048 -nodes -days 1 -subj /CN=eval-harness"
    subprocess.run([*request.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True)
    flags = ["--tls-ca-file", certificate, "--tls-cert", certificate, "--tls-key", key]
    cluster.schedule("--protocol", "tls", *flags)
    worker = cluster.add(*flags)
    cluster.ready()
    lab.define()
    lab.env["EVAL_CLUSTER_TIMEOUT"] = "5"
    assert "certificate" in lab.run("--cluster", cluster.address, code=3).err
    prefix = "DASK_DISTRIBUTED__COMM__TLS__"
    lab.env[prefix + "CA_FILE"] = str(certificate)
    assert "certificate" in lab.run("--cluster", cluster.address, code=None).err and not worker.calls()
    lab.env |= {prefix + "CLIENT__CERT": str(certificate), prefix + "CLIENT__KEY": str(key)}
    lab.run("--cluster", cluster.address)
    assert cluster.address.startswith("tls://") and worker.calls()["agent"] == 6


@slow
def test_ctrl_c_at_a_terminal_ends_a_local_cluster_and_doit_continues_on_another(lab):
    lab.define()
    lab.with_doit()
    lab.hook("agent", STAY.format(after=2))
    with lab.start("--cluster", "local", "-n", 2, start_new_session=True) as run:
        try:
            wait_for(lambda: len(staying(lab)) == 2, 120)
            family = [child.pid for child in psutil.Process(run.pid).children(recursive=True)]
            os.killpg(run.pid, signal.SIGINT)  # a terminal sends it to the workers too
            _, err = run.communicate(timeout=60)
        finally:
            run.kill()
    assert run.returncode == 130 and len(err.splitlines()) == 1, err
    wait_for(lambda: not any(map(alive, family)))
    lab.hook("agent")
    assert lab.doit("run", "--cluster", "local").paid[0] == 4
    assert not list((lab.folder / "tmp").glob("eval-harness-*"))
