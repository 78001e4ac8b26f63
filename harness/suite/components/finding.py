"""Finding the plugin that a condition names."""

import os
from pathlib import Path

from harness.errors import InputError
from harness.files import is_inside
from harness.suite.components.kinds import WholePlugin
from harness.suite.discovery import Skills
from harness.suite.plugins import Plugin, plugin_at
from harness.suite.settings import Settings
from harness.suite.skills import skill_file

_USUAL_PARTS = ("skills", "agents", "commands", "hooks")


class Plugins:
    """The plugins that definitions name. Each is one object, however it is named."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._opened: dict[tuple[Path, str], WholePlugin] = {}

    def find(self, name: str, skills: Skills) -> WholePlugin | None:
        """The plugin in the folder `name`, or else the one of that name that holds a skill of the project."""
        plugin = self._in_folder(name) or next(
            (s.plugin for s in skills.all() if s.plugin_name == name), None
        )
        if plugin is None:
            return None
        if (key := (plugin.path, plugin.name)) not in self._opened:
            root, real_root = self._settings.root, self._settings.root.resolve()
            # The project's other skills go by the path through which the project was opened.
            top = root / plugin.path.relative_to(real_root) if is_inside(plugin.path, root) else plugin.path
            held = [skills.at(folder) for folder in skills_in(plugin, top)]
            self._opened[key] = WholePlugin(plugin, skills.at(top), held)
        return self._opened[key]

    def _in_folder(self, name: str) -> Plugin | None:
        root, fixtures = self._settings.root, self._settings.fixtures
        for folder in (root / name, fixtures / "plugins" / name, root / "plugins" / name):
            if not name.strip() or not os.path.isdir(folder):
                continue
            real = folder.resolve()
            plugin = plugin_at(real, [above for above in real.parents if is_inside(above, root)])
            if not is_inside(real, root) and not (plugin and is_inside(root, real)):
                raise InputError(self._settings.shown(folder), None, "lies outside the project.")
            if plugin:
                return plugin
            if any((real / part).is_dir() for part in _USUAL_PARTS):  # a manifest is optional
                return Plugin(real, {})
        return None


def skills_in(plugin: Plugin, top: Path) -> list[Path]:
    """The folders of a plugin's skills, by their path through `top`, which is the plugin's."""
    found = []
    for root in (top / name for name in plugin.skill_roots):
        found += [root] if skill_file(root) else sorted(filter(skill_file, root.glob("*")))
    return list(dict.fromkeys(found)) or ([top] if skill_file(top) else [])
