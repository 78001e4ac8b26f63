"""The program that an agent starts as an MCP server: `relay.py ADDRESS NAME` passes lines to the harness and back.

It is copied out of the package and runs on the standard library alone.
"""

import contextlib
import os
import sys
import threading
from multiprocessing.connection import Client


def main(address: str, name: str) -> None:
    connection = Client(address)
    connection.send_bytes(name.encode())

    def forward_requests() -> None:
        with contextlib.suppress(OSError):
            for line in sys.stdin.buffer:
                connection.send_bytes(line)
        os._exit(0)

    threading.Thread(target=forward_requests, daemon=True).start()
    with contextlib.suppress(EOFError, OSError):
        while True:
            sys.stdout.buffer.write(connection.recv_bytes())
            sys.stdout.buffer.flush()
    os._exit(0)  # the other thread holds stdin, for which a plain exit would wait


if __name__ == "__main__":
    main(*sys.argv[1:])
