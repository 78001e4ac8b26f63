"""What a skill needs from outside its folder: the files that it links to, and parts of its plugin."""

import json
import os
import posixpath
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple
from weakref import WeakKeyDictionary

from harness import limits
from harness.errors import InputError
from harness.files import File, is_inside, prefixes
from harness.suite.components.links import DOCUMENTS, SCRIPTS, Link, links_in, pages_to_read, paths_through
from harness.suite.components.named_parts import Parts, parts_named
from harness.suite.components.surroundings import surroundings_of
from harness.suite.plugins import Plugin
from harness.suite.skills import Skill
from harness.suite.withheld import kept_back

_NOT_INSTRUCTIONS = (
    r"(?i)(^|/)((readme|changelog|contributing|licen[cs]e)([-_.][^/]*)?$|(tests?|node_modules)/)"
)
_OUTSIDE = "lies outside the project"
_NOT_FOR_SCRIPTS = ("skills", "agents", "commands", "hooks", "test", "tests", "docs", "plugins")


class Place(NamedTuple):
    """A path from the skill's folder, the plugin's or the project's. From a skill's it may begin with `..`."""

    start: Literal["skill", "plugin", "project"]
    path: str

    def join(self, path: str) -> "Place":
        return self._replace(path=posixpath.normpath(posixpath.join(self.path, path)))


class Linked(NamedTuple):
    file: File
    source: str  # its path from the skill's folder


class Unmet(NamedTuple):
    """A link whose file is not installed."""

    file: str
    line: int
    target: str
    why: str
    blocks: bool = False  # the skill's users have this file, and nothing forbids it

    @property
    def message(self) -> str:
        return f"{self.target} {self.why}, so the agent is not given it"


@dataclass
class Needs:
    files: dict[Place, Linked] = field(default_factory=dict)
    unmet: list[Unmet] = field(default_factory=list)
    plugin: Plugin | None = None  # if the skill needs any of it
    parts: Parts = field(default_factory=Parts)
    rooted: set[Place] = field(default_factory=set)  # the files that find others by ${CLAUDE_PLUGIN_ROOT}


_FOUND: WeakKeyDictionary[Skill, tuple[Needs, object]] = WeakKeyDictionary()


def needs_of(skill: Skill) -> Needs:
    """What the skill needs, read once. Raises InputError if some of it cannot be read."""
    if skill not in _FOUND:
        search = _Search(skill)
        _FOUND[skill] = search.run(), search.disk  # which so lasts as long as the suite
    return _FOUND[skill][0]


class _Search:
    """Follows a skill's links, and the links in what they lead to. Paths on the disk are absolute strings."""

    def __init__(self, skill: Skill) -> None:
        self.skill, self.needs, self.disk = skill, Needs(), surroundings_of(skill)
        self.plugin = skill.plugin if skill.plugin_name else None
        self._home, self._holders = str(skill.real_path), set(map(str, skill.real_path.parents))
        self._pending: list[tuple[Place, bytes]] = []
        self._scanned: set[Place] = set()
        self._taken: dict[Place, bool] = {}
        self._refusals: dict[str, str | None] = {}
        self._size = 0

    def run(self) -> Needs:
        for path, file in self.skill.files.items():
            if not re.search(_NOT_INSTRUCTIONS, path):
                self._queue(Place("skill", path), file.data)
        room = len(self._pending) + limits.LINKED_DOCUMENTS
        while self._pending and room:
            self._scan(*self._pending.pop(0))  # the nearest first
            room -= 1
        if self._pending:
            why = f"lies past the limit of {limits.LINKED_DOCUMENTS} linked documents"
            last = f"what {self._from_skill(self._on_disk(self._pending[0][0]))} links to"
            self.needs.unmet.append(Unmet(f"{self.skill.shown}/SKILL.md", 1, last, why))
        return self.needs

    def _queue(self, place: Place, data: bytes) -> None:
        if place not in self._scanned and (place.path.endswith(DOCUMENTS) or _is_script(place.path, data)):
            self._scanned.add(place)
            self._pending.append((place, data))

    def _scan(self, place: Place, data: bytes) -> None:
        text, is_own, is_script = data.decode(errors="replace"), _is_own(place), _is_script(place.path, data)
        links = list(self.disk.links(data, not is_own))
        if not is_own and os.path.dirname(self._on_disk(place)) in self._holders:
            # A document at the top of a repository mentions every file in it.
            links = [link for link in links if link.explicit or link.start == "plugin" or "../" in link.path]
        shown = self.skill.shown
        if is_own and "/" in shown and not shown.startswith(".."):
            through = paths_through(posixpath.dirname(shown), text)
            links += (link for link in through if not f"{link.path}/".startswith(f"{shown}/"))
        if is_own and not is_script:
            links += (link for link in pages_to_read(text) if not self._exists(place.join(f"../{link.path}")))
        for link in links:
            if not (is_script and link.start == "project"):
                self._follow(place, link, text)
        if not self.plugin:
            return
        is_bare = is_own and any(link.start == "plugin" and not link.path for link in links)
        if is_bare or (is_script and not is_own and not self._skill_around(self._on_disk(place))):
            self._add_folders_named(place, text, self.plugin)
        if not is_script and (is_own or place.path in self.needs.parts.paths):
            self._add_parts(text, self.plugin)

    def _follow(self, source: Place, link: Link, text: str) -> None:
        if link.start == "plugin" and not self.plugin:
            self.plugin = self.skill.plugin or _plugin_without_manifest(self.skill)
        tries = [] if link.start == "plugin" else [source.join(f"../{link.path}")]
        if link.start != "file":
            tries.append(Place(link.start, posixpath.normpath(link.path)))
        elif link.path.startswith("../") and _is_own(source) and source.path.endswith(DOCUMENTS):
            tries.append(Place("skill", posixpath.normpath(link.path)))  # as SKILL.md would write it
        target, why = next(filter(self._exists, tries), None), None
        is_meant = link.explicit or (source == Place("skill", "SKILL.md") and link.path.endswith(".md"))
        if target is None:
            is_outward = link.start != "project" and not _is_own(tries[0])
            why = "does not exist" if is_meant and is_outward and _is_own(source) else None
        elif _is_own(target):
            if target.path in self.skill.files:
                self._queue(target, self.skill.files[target.path].data)
        elif self._is_only_mentioned(source, target):
            return
        elif why := self._refusal(self._on_disk(target)):
            is_firm = is_meant or link.path.endswith((*DOCUMENTS, *SCRIPTS))
            why = why if is_firm or why != _OUTSIDE else None  # ../../etc/passwd is an example
        elif self._add(target) and link.start == "plugin":
            self.needs.plugin = self.plugin
            self.needs.rooted.add(source)
        if why and all(link.path != known.target for known in self.needs.unmet):
            file = posixpath.normpath(f"{self.skill.shown}/{self._from_skill(self._on_disk(source))}")
            line = text.count("\n", 0, link.at) + 1
            self.needs.unmet.append(Unmet(file, line, link.path, why, blocks=why == _OUTSIDE))

    def _is_only_mentioned(self, source: Place, target: Place) -> bool:
        """Whether a document outside the skill names a folder that is neither a skill nor below its own."""
        if _is_own(source) or not source.path.endswith(DOCUMENTS) or source.path in self.needs.parts.paths:
            return False
        path, beside = self._on_disk(target), os.path.dirname(self._on_disk(source))
        is_near = beside not in self._holders and path != beside and _is_below(path, [beside])
        return self.disk.is_folder(path) and not is_near and not self.disk.is_skill(path)

    def _exists(self, place: Place) -> bool:
        return (_is_own(place) and place.path in self.skill.files) or self.disk.exists(self._on_disk(place))

    def _on_disk(self, place: Place) -> str:
        start = self.plugin.path if self.plugin and place.start == "plugin" else self.skill.project
        return os.path.normpath(f"{self._home if place.start == 'skill' else start}/{place.path}")

    def _from_skill(self, path: str | Path) -> str:
        return os.path.relpath(path, self._home).replace(os.sep, "/")

    def _way_to(self, path: str) -> Iterator[str]:
        """This path and the folders above it, nearest first, short of those that hold the skill."""
        while path not in self._holders and path != os.path.dirname(path):
            yield path
            path = os.path.dirname(path)

    def _skill_around(self, path: str) -> str | None:
        return next(filter(self.disk.is_skill, self._way_to(path)), None)

    def _refusal(self, written: str) -> str | None:
        """Why no agent may be given what lies at this path, if that is so."""
        if written not in self._refusals:
            self._refusals[written] = self._reason_to_refuse(written, self.disk.real(written))
        return self._refusals[written]

    def _reason_to_refuse(self, written: str, real: str) -> str | None:
        if not _is_below(real, (self.disk.real(str(folder)) for folder in self.skill.bounds)):
            return _OUTSIDE
        if _is_below(real, self.skill.private):
            return "is one of the harness's own files"
        way = list(dict.fromkeys((*self._way_to(written), *self._way_to(real))))
        if why := kept_back("/".join(map(os.path.basename, way))):
            return why
        return "holds evals or their results" if any(map(self.disk.holds_evals, way)) else None

    def _add(self, place: Place) -> bool:
        """Take what lies at this place, and say whether there was anything to take."""
        if place not in self._taken:
            self._taken[place] = self._take(place, self._on_disk(place))
        return self._taken[place]

    def _take(self, place: Place, path: str) -> bool:
        disk = self.disk
        if disk.real(path) in self._holders or not (disk.is_folder(path) or os.path.isfile(path)):
            return False
        folder = self._skill_around(path) or (path if disk.is_folder(path) else None)
        if (
            not folder
            and _is_script(path, disk.file(path).data)
            and os.path.dirname(path) not in self._holders
        ):
            folder = os.path.dirname(path)  # with the modules and data beside it
        if not folder:
            self._keep(place, Linked(disk.file(path), self._from_skill(path)))
            self._queue(place, disk.file(path).data)
            return True
        below = path[len(folder) + 1 :].replace(os.sep, "/")
        top, source = place.join("../" * len(prefixes(below)) if below else "."), self._from_skill(folder)
        files = self.skill.files if folder == self._home else disk.folder(folder, self.skill)
        wanted = below or ("SKILL.md" if disk.is_skill(folder) else "")
        for name, file in files.items():
            if (inner := top.join(name)) not in self.needs.files:
                self._keep(inner, Linked(file, posixpath.normpath(f"{source}/{name}")))
            if not wanted or f"{name}/".startswith(f"{wanted}/"):
                self._queue(inner, file.data)
        return True

    def _keep(self, place: Place, linked: Linked) -> None:
        if not _is_own(place):
            self.needs.files[place] = linked
            self._size += len(linked.file.data)
        if self._size > limits.FOLDER_BYTES or len(self.needs.files) > limits.FOLDER_FILES:
            most = f"{limits.FOLDER_BYTES // limits.MB} MB or {limits.FOLDER_FILES} files"
            raise InputError(self.skill.shown, None, f"links to more than the limit of {most}.")

    def _add_folders_named(self, source: Place, text: str, plugin: Plugin) -> None:
        """Take the plugin's folders that a script names, since it may build its paths in any way."""
        is_rooted = source.start == "plugin" or _is_own(source)
        top = Place("plugin", ".") if is_rooted else Place("skill", self._from_skill(plugin.path))
        for name in sorted(os.listdir(plugin.path)):
            word, path = re.escape(name), str(plugin.path / name)
            if (
                name not in text
                or name[0] == "."
                or name in _NOT_FOR_SCRIPTS
                or not self.disk.is_folder(path)
            ):
                continue
            is_named = re.search(rf"""(?<![\w-]){word}/|["']{word}["']|\b(from|import) {word}\b""", text)
            is_free = is_named and not self._refusal(path) and not self._skill_around(path)
            if is_free and self._add(top.join(name)) and _is_own(source):
                self.needs.plugin = plugin
                self.needs.rooted.add(source)

    def _add_parts(self, text: str, plugin: Plugin) -> None:
        needs = self.needs
        try:
            found = parts_named(text, plugin, self.skill.name, uses_plugin=bool(needs.plugin)) - needs.parts
        except InputError:
            if needs.plugin:
                raise
            return  # a fault in a part that this skill may never use
        if not found:
            return
        needs.plugin, needs.parts = plugin, needs.parts | found
        for path in sorted(found.paths):
            if not self._refusal(str(plugin.path / path)):
                self._add(Place("plugin", path))
        settings = [found.hooks and plugin.hooks, [plugin.servers[name] for name in sorted(found.servers)]]
        for link in links_in(json.dumps(settings).replace('\\"', '"'), plain=False):
            if link.start == "plugin":
                self._follow(Place("plugin", "."), link, "")


def _plugin_without_manifest(skill: Skill) -> Plugin:
    above = skill.real_path.parent
    is_usual = above.name == "skills" and any(is_inside(above.parent, folder) for folder in skill.bounds)
    path = above.parent if is_usual else skill.real_path
    # A project is cloned under any name, which must not enter a key.
    return Plugin(path, {"name": skill.name} if path == skill.project else {})


def _is_below(path: str, folders: Iterable[str]) -> bool:
    return f"{path}{os.sep}".startswith(tuple(os.path.join(folder, "") for folder in folders))


def _is_own(place: Place) -> bool:
    return place.start == "skill" and place.path.partition("/")[0] != ".."


def _is_script(path: str, data: bytes) -> bool:
    return path.endswith(SCRIPTS) or data.startswith(b"#!")
