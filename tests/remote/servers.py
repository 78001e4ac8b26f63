"""A real S3 server on loopback, and a relay that makes it seem far away."""

import contextlib
import json
import os
import random
import socket
import subprocess
import threading
import time
from pathlib import Path

import pytest

from tests.support import wait_for

WRITER, READER = "writer-key", "reader-key"
_PORTS = ("master.port", "volume.port", "filer.port", "s3.port")


def free_ports(count):
    """Ports below those that the system gives to connections, one of which could take a port first."""
    free = []
    for port in random.SystemRandom().sample(range(20_000, 32_000), 10 * count):
        with contextlib.suppress(OSError), socket.create_server(("127.0.0.1", port)):
            free.append(port)
    return free[:count]


def login(port, key=WRITER):
    keys = {"AWS_ACCESS_KEY_ID": key, "AWS_SECRET_ACCESS_KEY": f"{key}-secret", "AWS_REGION": "us-east-1"}
    return keys | {"AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}", "AWS_ALLOW_HTTP": "true"}


class S3:
    """SeaweedFS, with the bucket "evals". Its data outlives `stop`."""

    def __init__(self, folder):
        self.program = Path(os.environ.get("EVAL_HARNESS_TOOLS", ""), "bin/weed")
        if not self.program.exists():
            pytest.skip("needs weed in EVAL_HARNESS_TOOLS")
        names = [*_PORTS, *(f"{name}.grpc" for name in _PORTS)]
        self.folder, self.ports = folder, dict(zip(names, free_ports(len(names)), strict=True))
        self.port = self.ports["s3.port"]
        rights = {WRITER: ["Admin", "Read", "List", "Write"], READER: ["Read", "List"]}
        users = [
            {
                "name": key,
                "credentials": [{"accessKey": key, "secretKey": f"{key}-secret"}],
                "actions": actions,
            }
            for key, actions in rights.items()
        ]
        (folder / "users.json").write_text(json.dumps({"identities": users}))

    def start(self):
        words = ["-ip=127.0.0.1", f"-dir={self.folder}", "-s3", f"-s3.config={self.folder}/users.json"]
        words += [f"-{name}={port}" for name, port in self.ports.items()]
        words += [
            "-s3.port.iceberg=0",
            "-master.volumeSizeLimitMB=64",
            "-volume.max=30",
            "-volume.preStopSeconds=0",
        ]
        words += ["-master.telemetry=false", "-master.electionTimeout=1s"]
        with open(self.folder / "log", "ab") as log:
            command = [self.program, "server", *words]
            self.process = subprocess.Popen(command, cwd=self.folder, env={}, stdout=log, stderr=log)
        wait_for(self._takes_a_write, 120)

    def _takes_a_write(self):
        from obstore.exceptions import BaseError

        assert self.process.poll() is None, (self.folder / "log").read_text()
        time.sleep(0.2)
        with contextlib.suppress(BaseError, OSError):
            return self.objects().put("ready", b"x" * 10_000)
        return False

    def objects(self):
        from obstore.store import S3Store

        config = {name.lower(): value for name, value in login(self.port).items() if name != "AWS_ALLOW_HTTP"}
        return S3Store(
            "evals", config=config, client_options={"allow_http": True}, retry_config={"max_retries": 0}
        )

    def stop(self):
        self.process.kill()
        self.process.wait()


class Relay:
    """Passes connections on to a port, and holds back each request for `seconds`. `cut` ends them all."""

    def __init__(self, port, seconds=0.0):
        self._target, self._seconds, self._open = port, seconds, []
        self._listener = socket.create_server(("127.0.0.1", 0), backlog=256)
        self.port, self.requests = self._listener.getsockname()[1], []
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                near, far = self._listener.accept()[0], socket.create_connection(("127.0.0.1", self._target))
                self._open += [near, far]
                for source, sink in ((near, far), (far, near)):
                    sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    threading.Thread(target=self._pass, args=(source, sink), daemon=True).start()

    def _pass(self, source, sink):
        with contextlib.suppress(OSError):
            while data := source.recv(1 << 16):
                if data.startswith((b"GET /", b"PUT /", b"HEAD /")):
                    self.requests.append(data.partition(b" HTTP")[0].decode())
                    time.sleep(self._seconds)
                sink.sendall(data)
            sink.shutdown(socket.SHUT_WR)

    def cut(self):
        for one in (self._listener, *self._open):
            with contextlib.suppress(OSError):
                one.shutdown(socket.SHUT_RDWR)
            one.close()
