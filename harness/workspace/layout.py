"""What files' contents do not say of a workspace: modes, hard links and the order of modification times.

It is kept beside a trial's changes and outside its digest, since whether two writes share a tick of the
clock is chance. It holds no time, only which entry is newer than which.
"""

import contextlib
import json
import os
import stat
import time
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Collection
from itertools import groupby
from pathlib import Path
from typing import Self

from harness.files import is_inside, prefixes, relative_path
from harness.store.records import Damaged
from harness.store.store import Stored

Entries = dict[str, os.stat_result]  # by relative path
_SECOND = 10**9


class Moment(Stored):
    """Entries with one modification time, which is placed among those of the workspace as it was found."""

    paths: list[str]
    since: str | None  # the newest entry that was found with no later time; None if all were later
    same: bool  # that entry had this very time, as a file has after it was moved


class Layout(Stored):
    modes: dict[str, int]
    hard_links: list[list[str]]  # the names of each file that has several
    moments: list[Moment]  # oldest first

    @classmethod
    def of(
        cls, before: Entries, after: Entries, changed: Collection[str], named: Callable[[str], str]
    ) -> Self:
        """The layout of the `changed` paths and of what was only touched. `named` redacts a path."""
        written = {folder for path in changed for folder in prefixes(path)}
        modes, inodes, times = {}, defaultdict(list), defaultdict(list)
        for path in sorted(after):
            status, found = after[path], before.get(path)
            if not (found or path in written) or _is_gits(path):
                continue
            fresh = path in written or not found
            if not stat.S_ISLNK(status.st_mode) and (fresh or (found and found.st_mode != status.st_mode)):
                modes[named(path)] = stat.S_IMODE(status.st_mode)
            if fresh or (found and found.st_mtime_ns != status.st_mtime_ns):
                times[status.st_mtime_ns].append(named(path))
            if stat.S_ISREG(status.st_mode) and status.st_nlink > 1:
                inodes[status.st_ino].append(named(path))
        anchors = _by_time(before) if times else {}
        earlier, moments = sorted(anchors), []
        for when in sorted(times):
            place = bisect_right(earlier, when)
            since = named(anchors[earlier[place - 1]]) if place else None
            moments.append(Moment(paths=times[when], since=since, same=when in anchors))
        hard_links = [names for names in inodes.values() if len(names) > 1]
        return cls(modes={} if os.name == "nt" else modes, hard_links=hard_links, moments=moments)

    def __bool__(self) -> bool:
        return bool(self.modes or self.hard_links or self.moments)

    def to_bytes(self) -> bytes:
        return json.dumps(self.model_dump(), separators=(",", ":")).encode()

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        try:
            return cls.model_validate(json.loads(data))
        except ValueError:
            raise Damaged("a trial's list of file modes and times cannot be read") from None

    def apply(self, folder: Path, before: Entries) -> None:
        """Give this layout to a workspace that was `before` until a trial's changes were written into it."""

        def entry(name: str) -> Path | None:
            inside = relative_path(name) and is_inside((folder / name).parent, folder)
            return folder / name if inside and os.path.lexists(folder / name) else None

        for names in self.hard_links:
            files = [path for path in map(entry, names) if path and stat.S_ISREG(path.lstat().st_mode)]
            for other in files[1:]:
                other.unlink()
                os.link(files[0], other)
        # Writing a file anew moves the time of its folder, which the agent's writing in place did not.
        times = {name: found.st_mtime_ns for name, found in before.items() if stat.S_ISDIR(found.st_mode)}
        for name, when in (times | self._times(before)).items():
            if path := entry(name):
                set_time(path, when)
        for name in sorted(self.modes, reverse=True):  # a folder is closed after what is in it
            if (path := entry(name)) and not path.is_symlink():
                path.chmod(self.modes[name] & 0o7777)

    def _times(self, before: Entries) -> dict[str, int]:
        """A time in the past for each path, a second from the next where there is room for that."""
        now = time.time_ns() - _SECOND // 50  # files get their times from a clock that lags
        found = sorted(_by_time(before))
        times: dict[str, int] = {}
        for since, group in groupby(self.moments, key=lambda moment: moment.since):
            moments = list(group)
            if since is None:
                start = min([*found[:1], now]) - (len(moments) + 1) * _SECOND
            else:  # an install that was made again may lack the entry
                start = before[since].st_mtime_ns if since in before else max(found, default=now)
            place = bisect_right(found, start)
            end = found[place] if place < len(found) else max(now, start + _SECOND // 1000)
            step = min(_SECOND, (end - start) // (len(moments) + 1))
            for number, moment in enumerate(moments, 1):
                when = start + number * step if place < len(found) else end - (len(moments) - number) * step
                times |= dict.fromkeys(moment.paths, start if moment.same else when)
        return times


def set_time(path: str | Path, when: int) -> None:
    with contextlib.suppress(NotImplementedError):  # Windows cannot set the time of a link
        os.utime(path, ns=(when, when), follow_symlinks=not os.path.islink(path))


def _by_time(tree: Entries) -> dict[int, str]:
    """One entry for each modification time."""
    return {tree[path].st_mtime_ns: path for path in sorted(tree, reverse=True) if not _is_gits(path)}


def _is_gits(path: str) -> bool:
    return ".git" in path.split("/")
