"""The kinds of component. Each installs itself for an agent, and gives its part of a trial's key."""

import json
import os
import posixpath
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, Protocol

from harness.files import File, Files, encode, prefixes
from harness.hashing import digest
from harness.suite.components.named_parts import Parts
from harness.suite.components.needs import needs_of
from harness.suite.components.placing import Host, as_plain_file, misplaced, plugins_folder, with_root
from harness.suite.model import Steering
from harness.suite.plugins import HOOKS, MANIFEST, SERVERS, Plugin
from harness.suite.skills import Skill, file_digest
from harness.suite.withheld import kept_back
from harness.wording import first_few

# The keys of a manifest that shape what the agent gets, beside those that `plugin_settings` writes.
_FURTHER_PARTS = ("outputStyles", "lspServers", "userConfig")


class HostedPlugin(NamedTuple):
    """What an agent is to load of one plugin."""

    plugin: Plugin
    skills: tuple[Skill, ...]
    parts: Parts
    whole: bool = False


@dataclass
class Installation:
    """One component under one agent. Paths are relative to the workspace."""

    key: dict[str, Any]  # by section; those of a condition's components are merged
    files: Files = field(default_factory=dict)
    linked: Files = field(default_factory=dict)  # these give way to any component's `files`
    appended: Files = field(default_factory=dict)  # these go behind the fixture's files of the same name
    hosted: list[HostedPlugin] = field(default_factory=list)
    # For a folder, a digest of each file that it gives beyond a skill's own, by its path from that folder.
    extras: dict[Skill, dict[str, str]] = field(default_factory=dict)
    obstacles: list[str] = field(default_factory=list)
    # The sections of the key that an earlier release wrote otherwise.
    former_key: dict[str, Any] = field(default_factory=dict)


class Component(Protocol):
    def install(self, host: Host) -> Installation: ...


class AllSteering(NamedTuple):
    """A condition's steering, which most agents read as one file."""

    files: tuple[Steering, ...]

    def install(self, host: Host) -> Installation:
        names = [file.name for file in self.files]
        texts = {f.unique_name if names.count(f.name) > 1 else f.name: f.text for f in self.files}
        # Files that share a name are keyed with their paths, since an earlier release gave only the last.
        shown = {name: name if host.shows_steering_names or name not in names else "" for name in texts}
        appended = {path: File(encode(text)) for path, text in host.steering_files(texts).items()}
        written = [[shown[name], texts[name]] for name in texts]
        # An agent that reads them as one file gets each with one final newline, however it was saved.
        given = (
            written if host.shows_steering_names else [[name, t.rstrip("\n") + "\n"] for name, t in written]
        )
        former = {} if given == written else {"steering": written}
        return Installation({"steering": given}, appended=appended, former_key=former)


class WholeSkill(NamedTuple):
    """A skill with the files that it links to, and the parts of its plugin that it needs."""

    skill: Skill
    with_servers: bool = True  # of its plugin

    def install(self, host: Host) -> Installation:
        needs = needs_of(self.skill)
        return self.install_with(_started(needs.parts, self.with_servers), host)

    def install_with(self, parts: Parts, host: Host) -> Installation:
        """The skill with these parts of its plugin, which are an obstacle where the agent cannot host them."""
        skill, plugin = self.skill, needs_of(self.skill).plugin
        if plugin and host.hosts_plugins and skill.real_path.is_relative_to(plugin.path):
            done = self.inside(plugin, host)
            done.hosted.append(HostedPlugin(plugin, (skill,), parts))
            settings = plugin_settings(done.hosted[0])
            done.extras[skill][f"(as part of the plugin {plugin.name})"] = _digest_of(settings)
        else:
            done = self.alone(host)
            if plugin and parts:
                done.obstacles.append(cannot_host(host, plugin, parts) + f", which {skill.name} needs")
        if extras := done.extras[skill]:
            done.key["linked"] = {skill.name: digest([extras, sorted(done.linked)])}
        return done

    def inside(self, plugin: Plugin, host: Host) -> Installation:
        """The skill in its place in the plugin's folder."""
        root = f"{plugins_folder(host)}/{plugin.name}"
        home = posixpath.normpath(f"{root}/{_within(plugin, self.skill)}")
        return self._with_links(
            {f"{home}/{path}": file for path, file in self.skill.files.items()}, home, root
        )

    def alone(self, host: Host) -> Installation:
        """The skill where the agent looks for skills. Nothing there fills in ${CLAUDE_PLUGIN_ROOT}, so we do."""
        skill, needs = self.skill, needs_of(self.skill)
        root = f"{plugins_folder(host)}/{needs.plugin.name if needs.plugin else skill.plugin_name}"
        own = {place.path for place in needs.rooted if place.start == "skill"} & skill.files.keys()
        filled = {path: with_root(path, skill.files[path], root) for path in own}
        files = host.skill_files({skill.name: skill.files | filled})
        done = self._with_links(files, f"{host.skills_dir}/{skill.name}", root, fill=True)
        if any(file != skill.files[path] for path, file in filled.items()):
            done.extras[skill]["(the folder of its plugin)"] = digest(root)
        return done

    def _with_links(self, files: Files, home: str, root: str, *, fill: bool = False) -> Installation:
        skill, needs = self.skill, needs_of(self.skill)
        done = Installation({"skills": {skill.name: skill.digest}}, files, extras={skill: {}})
        starts = {"skill": home, "plugin": root, "project": "."}
        refused: dict[str, list[str]] = {}
        for place, (file, source) in needs.files.items():
            path = posixpath.normpath(f"{starts[place.start]}/{place.path}")
            if path in files or (not fill and _is_setting(posixpath.relpath(path, root))):
                continue
            if why := misplaced(path):
                refused.setdefault(why, []).append(source)
                continue
            given = with_root(path, file, root) if fill and place in needs.rooted else file
            done.linked[path], done.extras[skill][source] = as_plain_file(path, given), file_digest(file)
        done.obstacles += (
            f"{skill.name} lacks {first_few(lost)}, which {why}" for why, lost in refused.items()
        )
        blocking = (link for link in needs.unmet if link.blocks)
        done.obstacles += (f"{skill.name} lacks {link.target}, which {link.why}" for link in blocking)
        return done


class WholePlugin:
    """A plugin with all of its skills and parts. `folder` reads its files as it would a skill's."""

    def __init__(self, plugin: Plugin, folder: Skill, skills: Iterable[Skill]) -> None:
        self.plugin, self.folder, self.skills, self.name = plugin, folder, tuple(skills), plugin.name

    def install(self, host: Host, *, with_servers: bool = True) -> Installation:
        plugin, parts = self.plugin, _started(Parts.of(self.plugin), with_servers)
        members = [WholeSkill(skill) for skill in self.skills]
        if not host.hosts_plugins:
            done = merged([member.install_with(Parts(), host) for member in members])
            done.obstacles += [cannot_host(host, plugin, parts)] if parts else []
            return done
        done = merged([member.inside(plugin, host) for member in members])
        done.hosted.append(HostedPlugin(plugin, self.skills, parts, whole=True))
        root = f"{plugins_folder(host)}/{plugin.name}"
        done.linked |= {f"{root}/{path}": as_plain_file(path, file) for path, file in self._rest.items()}
        own = {path: file_digest(file) for path, file in self._rest.items()}
        done.extras[self.folder] = done.extras.get(self.folder, {}) | own
        done.extras[self.folder][MANIFEST] = _digest_of(plugin_settings(done.hosted[0]))
        done.key["plugins"] = {
            plugin.name: _digest_of(done.linked | done.files | plugin_settings(done.hosted[0]))
        }
        return done

    @cached_property
    def _rest(self) -> Files:
        """Its files outside its skills, without secrets and evals."""
        skills = (_within(self.plugin, skill) for skill in self.skills)
        apart = {self.plugin.evals_folder, ".claude-plugin", *skills}
        return {
            path: file
            for path, file in self.folder.files.items()
            if apart.isdisjoint([".", *prefixes(path)]) and not kept_back(path) and not _is_setting(path)
        }


class PluginWithoutServers(NamedTuple):
    plugin: WholePlugin

    def install(self, host: Host) -> Installation:
        return self.plugin.install(host, with_servers=False)


def _started(parts: Parts, with_servers: bool) -> Parts:
    return parts if with_servers else parts - Parts(servers=parts.servers)


def merged(installations: Iterable[Installation]) -> Installation:
    """Several installations as one. Two different files for one path are an obstacle."""
    whole = Installation({})
    for one in installations:
        for section, part in one.key.items():
            whole.key[section] = whole.key.get(section, {}) | part if isinstance(part, dict) else part
        for ours, its in ((whole.files, one.files), (whole.linked, one.linked)):
            if clashes := [path for path, file in its.items() if ours.setdefault(path, file) != file]:
                whole.obstacles.append(f"two components each have their own {first_few(clashes)}")
        whole.appended |= one.appended
        whole.former_key |= one.former_key
        whole.extras |= one.extras
        whole.hosted += one.hosted
        whole.obstacles += one.obstacles
    return whole


def plugin_settings(hosted: HostedPlugin) -> Files:
    """The manifest that loads just these skills and parts, and the files of their hooks and servers."""
    plugin, skills, parts, whole = hosted
    paths = {"skills": {_within(plugin, skill) for skill in skills}, "agents": parts.agents}
    paths["commands"] = parts.commands
    manifest: dict[str, Any] = {"name": plugin.name}
    manifest |= {key: ["./" if p == "." else f"./{p}" for p in sorted(of)] for key, of in paths.items() if of}
    manifest |= {key: plugin.manifest[key] for key in _FURTHER_PARTS if whole and key in plugin.manifest}
    tables = {MANIFEST: manifest}
    if parts.hooks:
        tables[HOOKS] = {"hooks": plugin.hooks}
    if parts.servers:
        tables[SERVERS] = {"mcpServers": {name: plugin.servers[name] for name in sorted(parts.servers)}}
    return {path: File(json.dumps(table, indent=2).encode()) for path, table in tables.items()}


def cannot_host(host: Host, plugin: Plugin, parts: Parts) -> str:
    return f"{host.name} cannot host the {parts.in_words(plugin)} of the plugin {plugin.name}"


def _within(plugin: Plugin, skill: Skill) -> str:
    """A skill's path in its plugin. One that is there only as a link goes where skills usually are."""
    if not skill.real_path.is_relative_to(plugin.path):
        return f"skills/{skill.name}"
    return os.path.relpath(skill.real_path, plugin.path).replace(os.sep, "/")


def _is_setting(path: str) -> bool:
    """Whether a plugin's file of this path would switch parts on. `plugin_settings` writes those."""
    return path in (MANIFEST, HOOKS, SERVERS)


def _digest_of(files: Files) -> str:
    return digest({path: file_digest(file) for path, file in files.items()})
