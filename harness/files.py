"""Files: reading text as people save it, writing atomically, and staying inside a folder."""

import contextlib
import json
import os
import stat
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import BinaryIO, NamedTuple

from harness import limits
from harness.errors import InputError

_CREATE = os.O_CREAT | getattr(os, "O_BINARY", 0)
_JUNCTION = 0xA0000003  # IO_REPARSE_TAG_MOUNT_POINT, which `stat` names only on Windows


class File(NamedTuple):
    data: bytes
    executable: bool = False


Files = dict[str, File]  # by relative path, with forward slashes


def read_bytes(path: Path, shown: str, limit: int = limits.INPUT_FILE_BYTES) -> bytes:
    """The content of a user's file, which messages call `shown`."""
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise InputError(shown, None, "is not a file.")
        if status.st_size > limit:
            raise InputError(shown, None, f"is larger than the limit of {limit // limits.MB} MB.")
        return path.read_bytes()
    except OSError as error:
        raise InputError(shown, None, f"cannot be read: {error.strerror}.") from None


def content_or_nothing(path: Path) -> bytes:
    """The content of a user's file, or no bytes if it cannot be read."""
    try:
        return read_bytes(path, path.name)
    except InputError:
        return b""


def decode(data: bytes, shown: str, errors: str = "strict") -> str:
    """UTF-8, -16 or -32, with or without a byte-order mark, as text whose lines end in LF."""
    try:
        text = data.decode(json.detect_encoding(data), errors)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        cause = f"byte 0x{error.object[error.start]:02x} is not UTF-8 text. Save the file as UTF-8."
        raise InputError(shown, line, cause) from None
    return text.replace("\r\n", "\n").replace("\r", "\n")


def read_text(path: Path, shown: str, limit: int = limits.INPUT_FILE_BYTES) -> str:
    return decode(read_bytes(path, shown, limit), shown)


def encode(text: str) -> bytes:
    """`text` as UTF-8, even if it has the lone surrogates that JSON can carry."""
    return text.encode("utf-8", "replace")


def create(path: str | Path, flags: int) -> int:
    """The descriptor of a file that is opened with these `flags`. It and its folders are made if need be."""
    try:
        return os.open(path, _CREATE | flags, 0o666)
    except FileNotFoundError:
        os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
        return os.open(path, _CREATE | flags, 0o666)


def append(path: str, data: bytes) -> None:
    """Add to a file, which is made if its folder is there."""
    write_and_close(os.open(path, _CREATE | os.O_WRONLY | os.O_APPEND, 0o666), data)


def write_to(descriptor: int, data: bytes) -> None:
    """Write all of `data`. A write that fills the disk is short, and only the next one fails."""
    written = os.write(descriptor, data)
    while written < len(data):
        written += os.write(descriptor, memoryview(data)[written:])


def write_and_close(descriptor: int, data: bytes, *, durable: bool = False) -> None:
    """Write all of `data`, and close the file. `open` would double the system calls of a small one."""
    try:
        write_to(descriptor, data)
        if durable:
            os.fsync(descriptor)
    finally:
        os.close(descriptor)


def write_atomic(path: str | Path, data: bytes, *, durable: bool = False) -> None:
    """Write a file so that readers see all of `data` or none of it. `durable` also waits for the disk."""
    temporary = f"{path}.{os.urandom(6).hex()}.tmp"
    try:
        write_and_close(create(temporary, os.O_WRONLY | os.O_EXCL), data, durable=durable)
        os.replace(temporary, path)
    except BaseException:
        with contextlib.suppress(OSError):
            os.unlink(temporary)
        raise


@contextlib.contextmanager
def writing_atomically(path: Path) -> Iterator[BinaryIO]:
    """`write_atomic` for what is too large to hold in memory: a file that takes the path's place once it is whole."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{os.urandom(6).hex()}.tmp")
    try:
        with open(temporary, "xb") as file:
            yield file
        os.replace(temporary, path)
    finally:
        remove(temporary)


def rewrite(path: Path, data: bytes) -> None:
    """Write a user's file atomically. It keeps its mode, and a link stays a link."""
    real = path.resolve()
    mode = real.stat().st_mode if real.exists() else None
    write_atomic(real, data)
    if mode is not None:
        real.chmod(mode)


def relative_path(text: str) -> str | None:
    """`text` in its plain form, or None if it could leave its folder on any system."""
    parts = [part for part in text.replace("\\", "/").split("/") if part not in ("", ".")]
    if not parts or ".." in parts or text[0] in "/\\" or text[1:2] == ":" or "\0" in text:
        return None
    return "/".join(parts)


def prefixes(path: str) -> list[str]:
    """The paths on the way to a relative one, which is the last: a, a/b, a/b/c."""
    parts = path.split("/")
    return ["/".join(parts[:length]) for length in range(1, len(parts) + 1)]


def file_and_folder(paths: Iterable[str]) -> str | None:
    """A path that another one needs as its folder."""
    known = set(paths)
    return min(known & {folder for path in known for folder in prefixes(path)[:-1]}, default=None)


def is_inside(path: str | Path, folder: str | Path) -> bool:
    """Whether `path` is `folder` or lies below it, once links are followed."""
    return os.path.join(os.path.realpath(path), "").startswith(os.path.join(os.path.realpath(folder), ""))


def is_own(path: str | Path) -> bool:
    """Whether this is a real folder of this user's, and not something planted in a shared one."""
    try:
        status = os.lstat(path)
    except OSError:
        return False
    return stat.S_ISDIR(status.st_mode) and (not hasattr(os, "getuid") or status.st_uid == os.getuid())


def place(root: Path, relative: str) -> Path:
    """Make room for a new entry below `root`. Links on the way are followed only while they stay inside."""
    path = root / relative
    if not is_inside(path.parent, root):
        raise OSError(f"{relative} leads out of the workspace")
    path.parent.mkdir(parents=True, exist_ok=True)
    remove(path)
    return path


def write_files(root: Path, files: Files) -> None:
    for relative, file in files.items():
        path = place(root, relative)
        path.write_bytes(file.data)
        if file.executable:
            path.chmod(0o755)


def write_new_files(root: Path, files: Files) -> None:
    """Like `write_files`, and faster, where no link can be in the way."""
    for relative, file in files.items():
        write_and_close(create(path := f"{root}/{relative}", os.O_WRONLY | os.O_TRUNC), file.data)
        if file.executable:
            os.chmod(path, 0o755)


def is_executable(status: os.stat_result) -> bool:
    """Whether its owner may run a file. On Windows none counts as such, since its name alone would decide."""
    return os.name != "nt" and bool(status.st_mode & 0o100)


def is_folder(status: os.stat_result) -> bool:
    """Whether `lstat` found a folder. On Windows a junction has a folder's mode, though it is a link."""
    return stat.S_ISDIR(status.st_mode) and getattr(status, "st_reparse_tag", 0) != _JUNCTION


def _unlinked(entry: os.DirEntry[str]) -> bool:
    """Delete a plain file without a further look at it, and return whether that was done."""
    try:
        if is_file := entry.is_file(follow_symlinks=False):
            os.unlink(entry.path)
    except OSError:
        return False
    return is_file


def remove(path: str | Path) -> None:
    """Delete a file, link or tree if it is there, however deep or write-protected it was left."""
    pending, folders = [os.fspath(path)], []
    while pending:
        entry = pending.pop()
        try:
            mode = (status := os.lstat(entry)).st_mode
            if is_folder(status):
                if mode & 0o700 != 0o700:
                    os.chmod(entry, 0o700)
                folders.append(entry)
                with os.scandir(entry) as inner:
                    pending += [one.path for one in list(inner) if not _unlinked(one)]
            else:
                if os.name == "nt" and stat.S_ISREG(mode) and not mode & stat.S_IWRITE:
                    os.chmod(entry, 0o600)
                os.unlink(entry)
        except OSError:
            continue
    for folder in reversed(folders):
        with contextlib.suppress(OSError):
            os.rmdir(folder)
