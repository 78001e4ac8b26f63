"""The fingerprint of what a fixture's `install` produced, by which arms are seen to be like against like.

Two installs of the same things must agree, whenever and wherever they were made. So times, folders, caches
and logs are left out. Trials hold these fingerprints, and a change here makes them differ from new ones.
"""

import contextlib
import os
import re
import stat
from pathlib import Path

from harness import limits
from harness.hashing import digest, digest_bytes
from harness.workspace.changes import list_tree

_PASSING = r"""(?x)
    (?:^|/)(?:\.git|__pycache__|\.[\w-]*cache|\.npm|\.gradle|\.fingerprint|_?logs)/
    | (?:\.py[co]|\.log(?:\.\d+)?|\.pid|\.tsbuildinfo|cache\.json|\.[\w-]*cache)$
    | \.dist-info/RECORD$               # digests of scripts whose first line names the folder
    | (?:^|/)(?:config\.gypi|\.rustc_info\.json|\.eval-harness-paths\.json)$
"""
_DAY = rb"(?:(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun),?[ ]+)?"
_MONTH = rb"(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)"
_DATE_IN_WORDS = rb"%s(?:%s +\d\d?|\d\d? %s \d{4})(?= \d\d:\d\d)" % (_DAY, _MONTH, _MONTH)
_TIME = rb"""(?x) \d(?:
    \d:\d\d:\d\d(?:[.,]\d+)?(?:[ ][AP]M)?(?:Z|[ ]?[+-]\d\d:?\d\d|[ ][A-Z]{3,4}\b)?(?:[ ]20\d\d\b)?
    | (?<=2)0\d\d[-/]\d\d[-/]\d\d
    | (?<=2)(?<![\w.]2)0\d{6}[-_T]?\d{6}\b
    | (?<=[12])(?<![\w.][12])\d{9}(?:\d{3}){0,3}(?:\.\d+)?\b    # since 1970, in seconds down to nanoseconds
)"""
_CLOCK = rb":\d\d:\d\d"
# The folders of an absolute path or a file URL. Its last name stays.
_FOLDERS = rb"""(?:file:/*|/(?<![^\s"'=:(,;!]/)|[A-Z]:\\+)(?:[\w.@+~-]+(?:/|\\+))+"""
_MIRROR = rb'resolved"?:? "https?://[^"]*"'  # a lock file gives the version and the digest beside it
_RANDOM_NAME = rb'"name": "[0-9a-f]{12}"'  # npm calls a nameless package after its folder


def fingerprint(tree: Path, made_in: str) -> str:
    """The digest of a prepared fixture that was installed in the folder `made_in`."""
    own, passing = os.fsencode(os.path.basename(made_in)), re.compile(_PASSING)
    contents = {}
    for name, status in list_tree(tree)[0].items():
        if stat.S_ISDIR(status.st_mode) or passing.search(name):
            continue
        if stat.S_ISLNK(status.st_mode):
            contents[name] = _of_text(os.fsencode(os.readlink(tree / name)), own)
        elif stat.S_ISREG(status.st_mode):
            contents[name] = _of_file(tree / name, status.st_size, own)
    return digest(contents)


def _of_file(path: Path, size: int, own: bytes) -> str:
    if size > limits.FOLDER_BYTES or not os.access(path, os.R_OK):
        return str(size)
    data = path.read_bytes()
    if data.startswith((b"PK\3\4", b"\x1f\x8b")) and (members := _of_archive(path, data)):
        return members
    if b"\0" in data[:8000] or size > limits.MB:
        return "built here" if own and own in data else digest_bytes(data)
    if path.name == "pyvenv.cfg":
        data = b"\n".join(re.findall(rb"(?m)^(?:version|include-system).*\S", data))
    return _of_text(data, own)


def _of_text(data: bytes, own: bytes) -> str:
    data = re.sub(_RANDOM_NAME, b"", data)
    data = data.replace(own, b"here") if own else data
    if re.search(_CLOCK, data):
        data = re.sub(_DATE_IN_WORDS, b"", data)
    for passing in (_MIRROR, _TIME, _FOLDERS):
        data = re.sub(passing, b"", data)
    return digest_bytes(data)


def _of_archive(path: Path, data: bytes) -> str | None:
    """A digest that leaves out the times in a zip file or in a gzip header."""
    import zipfile

    if not data.startswith(b"PK"):
        return digest_bytes(data[8:])
    with (
        contextlib.suppress(zipfile.BadZipFile, ValueError, NotImplementedError),
        zipfile.ZipFile(path) as archive,
    ):
        return digest({member.filename: member.CRC for member in archive.infolist()})
    return None
