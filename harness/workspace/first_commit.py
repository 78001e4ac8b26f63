"""A repository with one commit, written out because `git init` alone costs more than a trial's set-up.

An agent's own commits name this one as their parent, so the same files must always give the same id.
The formats are git's pack, pack index and index, each in version 2.
"""

import os
import struct
import zlib
from collections.abc import Mapping
from hashlib import sha1
from itertools import accumulate
from typing import NamedTuple

from harness.files import File, Files

NAME, EMAIL = "Developer", "developer@example.com"
_SIGNATURE = f"{NAME} <{EMAIL}> 1735689600 +0000".encode()
_KINDS = {b"commit": 1, b"tree": 2, b"blob": 3}
_FOLDER, _NESTED_REPOSITORY = 0o40000, 0o160000


class Entry(NamedTuple):
    mode: int
    id: bytes


class FirstCommit:
    """The commit of some files, and of the repositories among them, which are given by their own commits."""

    def __init__(self, files: Files, nested: Mapping[str, str]) -> None:
        self._objects: dict[bytes, bytes] = {}  # as they stand in a pack
        self._entries = {path: Entry(_NESTED_REPOSITORY, bytes.fromhex(id)) for path, id in nested.items()}
        for path, file in files.items():
            self._entries[path] = Entry(
                0o100755 if file.executable else 0o100644, self._add(b"blob", file.data)
            )
        tree = self._add_tree({os.fsencode(path): entry for path, entry in self._entries.items()})
        text = b"tree %s\nauthor %s\ncommitter %s\n\nInitial commit\n"
        self.id = self._add(b"commit", text % (tree.hex().encode(), _SIGNATURE, _SIGNATURE)).hex()

    def files(self, on_disk: Mapping[str, os.stat_result]) -> Files:
        """The files of `.git`, but for its settings. `on_disk` are the work tree's files that match the commit."""
        pack, pack_index = self._pack()
        contents = {
            "HEAD": b"ref: refs/heads/main\n",
            "refs/heads/main": f"{self.id}\n".encode(),
            f"objects/pack/pack-{self.id}.pack": pack,
            f"objects/pack/pack-{self.id}.idx": pack_index,
            "index": self._index(on_disk),
        }
        return {name: File(data) for name, data in contents.items()}

    def _add(self, kind: bytes, data: bytes) -> bytes:
        id = _digest(b"%s %d\0%s" % (kind, len(data), data))
        header, size = bytearray([_KINDS[kind] << 4 | len(data) & 15]), len(data) >> 4
        while size:
            header[-1] |= 128
            header.append(size & 127)
            size >>= 7
        self._objects[id] = bytes(header) + zlib.compress(data, 0)
        return id

    def _add_tree(self, entries: Mapping[bytes, Entry]) -> bytes:
        own: dict[bytes, Entry] = {}
        folders: dict[bytes, dict[bytes, Entry]] = {}
        for path, entry in entries.items():
            name, _, rest = path.partition(b"/")
            (folders.setdefault(name, {}) if rest else own)[rest or name] = entry
        own |= {name + b"/": Entry(_FOLDER, self._add_tree(within)) for name, within in folders.items()}
        lines = (b"%o %s\0%s" % (own[name].mode, name.rstrip(b"/"), own[name].id) for name in sorted(own))
        return self._add(b"tree", b"".join(lines))

    def _pack(self) -> tuple[bytes, bytes]:
        ids = sorted(self._objects)
        objects = [self._objects[id] for id in ids]
        pack = _sealed(b"PACK", _words(2, len(ids)), *objects)
        by_first_byte = [0] * 256
        for id in ids:
            by_first_byte[id[0]] += 1
        checksums, offsets = map(zlib.crc32, objects), accumulate(map(len, objects[:-1]), initial=12)
        fan_out = _words(2, *accumulate(by_first_byte))
        return pack, _sealed(b"\xfftOc", fan_out, *ids, _words(*checksums, *offsets), pack[-20:])

    def _index(self, on_disk: Mapping[str, os.stat_result]) -> bytes:
        records = []
        for path in sorted(self._entries, key=os.fsencode):
            (mode, id), name = self._entries[path], os.fsencode(path)
            fields = (0, 0, 0, 0, 0, 0, mode, 0, 0, 0)  # with these, git compares the content
            if found := on_disk.get(path):
                times = (*divmod(found.st_ctime_ns, 10**9), *divmod(found.st_mtime_ns, 10**9))
                fields = (*times, found.st_dev, found.st_ino, mode, found.st_uid, found.st_gid, found.st_size)
            record = _words(*(field & 0xFFFFFFFF for field in fields)) + id
            record += struct.pack(">H", min(len(name), 0xFFF)) + name
            records.append(record + bytes(8 - len(record) % 8))
        return _sealed(b"DIRC", _words(2, len(records)), *records)


def _words(*numbers: int) -> bytes:
    return struct.pack(f">{len(numbers)}I", *numbers)


def _digest(data: bytes) -> bytes:
    return sha1(data, usedforsecurity=False).digest()


def _sealed(*parts: bytes) -> bytes:
    return (data := b"".join(parts)) + _digest(data)
