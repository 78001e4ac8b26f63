"""A real Dask scheduler and workers, each with folders and an environment of its own."""

import contextlib
import json
import shutil
import subprocess
from collections import Counter

from tests.support import SCRIPTS, Lab, wait_for

# What differs between two runs that measured the same.
VOLATILE = ("timestamp", "seconds", "duration", "date")


def measured(value):
    if isinstance(value, dict):
        return {k: measured(v) for k, v in value.items() if not any(word in k for word in VOLATILE)}
    return list(map(measured, value)) if isinstance(value, list) else value


def repository(lab, folder):
    """A git repository with two commits, and the id of the first."""

    def git(*args):
        identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
        command = ["git", *identity, *args]
        return subprocess.check_output(command, cwd=folder, env=lab.env, text=True).strip()

    folder.mkdir()
    git("init", "-q", "-b", "main")
    for content in ("bug", "fix"):
        (folder / "code.txt").write_text(content + "\n")
        git("add", ".")
        git("commit", "-qm", content)
    return git("rev-parse", "HEAD~")


class Worker(Lab):
    """A machine without the project. It has its own call log, hooks and tool version."""

    process = None

    def __init__(self, folder):
        folder.mkdir(parents=True)
        super().__init__(folder)
        shutil.rmtree(self.root)

    def leftovers(self):
        return list((self.folder / "tmp").glob("eval-harness-*"))


class Cluster(contextlib.ExitStack):
    def __init__(self, folder):
        super().__init__()
        self.folder, self.workers = folder, []

    def spawn(self, argv, **options):
        process = self.enter_context(subprocess.Popen(argv, **options))
        self.callback(process.kill)
        return process

    def _dask(self, machine, words, before):
        log = self.enter_context((machine.folder / "log").open("w"))
        argv = [*before, SCRIPTS / "dask", *map(str, words), "--no-dashboard"]
        return self.spawn(argv, cwd=machine.folder, env=machine.env, stdout=log, stderr=log)

    def _wait(self, machine, process, words):
        def logged():
            log = (machine.folder / "log").read_text()
            assert process.poll() is None, log
            return words in log

        wait_for(logged, 120)

    def schedule(self, *words, host="127.0.0.1", before=(), **env):
        machine, contact = Worker(self.folder / "scheduler"), self.folder / "scheduler/contact.json"
        options = [
            "--host",
            host,
            "--port",
            0,
            "--dashboard-address",
            f"{host}:0",
            "--scheduler-file",
            contact,
        ]
        machine.env |= env
        self.scheduler = self._dask(machine, ["scheduler", *options, *words], before)
        self._wait(machine, self.scheduler, "Registering Worker plugin")
        self.address = json.loads(contact.read_text())["address"]

    def add(self, *words, threads=2, host="127.0.0.1", before=(), **env):
        worker = Worker(self.folder / f"worker-{len(self.workers)}")
        worker.env |= env
        options = ["--no-nanny", "--nthreads", threads, "--host", host, "--dashboard-address", f"{host}:0"]
        worker.process = self._dask(worker, ["worker", self.address, *options, *words], before)
        self.workers.append(worker)
        return worker

    def ready(self):
        for worker in self.workers:
            self._wait(worker, worker.process, "Registered to")

    def calls(self):
        return sum((worker.calls() for worker in self.workers), Counter())


class Network:
    """Network namespaces joined by a bridge in one more. The machine's own network is left as it is."""

    def __init__(self, cluster):
        self._cluster, self._hosts = cluster, 0
        self._hub = self._namespace()
        self._ip(self._hub, "link add hub type bridge", "link set hub up")

    def _namespace(self):
        """It lasts as long as the process that holds it."""
        argv = ["unshare", "--net", "sh", "-c", "echo; exec cat"]
        holder = self._cluster.spawn(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        assert holder.stdout.readline(), "this test needs the right to create namespaces"
        return holder.pid

    def _enter(self, namespace):
        return [shutil.which("nsenter"), f"--target={namespace}", "--net"]

    def _ip(self, namespace, *commands):
        argv = [*self._enter(namespace), "ip", "-batch", "-"]
        subprocess.run(argv, input="\n".join(commands) + "\n", text=True, check=True)

    def host(self, without):
        """The address of a new host, and the command that enters it. There the folder `without` is empty."""
        self._hosts += 1
        namespace, port, address = self._namespace(), f"port{self._hosts}", f"192.0.2.{self._hosts}"
        cable = f"link add {port} type veth peer name eth0 netns {namespace}"
        self._ip(self._hub, cable, f"link set {port} master hub up")
        self._ip(namespace, f"addr add {address}/24 dev eth0", "link set eth0 up", "link set lo up")
        cover = f'{shutil.which("mount")} -t tmpfs none "$0" && exec "$@"'
        return address, [
            *self._enter(namespace),
            shutil.which("unshare"),
            "--mount",
            "sh",
            "-c",
            cover,
            without,
        ]
