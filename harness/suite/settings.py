"""A project's settings: where its files are, which agent runs, and who judges."""

import os
import re
import tomllib
from collections import Counter
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from harness.errors import InputError, UsageError, suggest
from harness.files import read_text
from harness.suite.adapter_config import BUILT_IN, AdapterConfig
from harness.suite.pasted import explained, unfenced
from harness.suite.skills import shown_path
from harness.suite.source import YamlSource
from harness.suite.validation import validate

USUAL_SKILLS = ("skills", ".claude/skills", ".agents/skills", ".")
CACHE = ".cache"  # below the results folder; safe to delete
ALIASES = {"kiro": "kiro-cli"}  # as the bash harness's rows call it
Fault = Callable[[tuple[str | int, ...], str], InputError]


class JudgeConfig(NamedTuple):
    name: str
    tool: str
    model: str | None = None
    family: str | None = None


class _NoMemo:  # TRANSITIONAL
    def save(self) -> None: ...


class Settings(NamedTuple):
    root: Path
    file: Path | None
    definitions: Path
    fixtures: Path
    skills: tuple[Path, ...]
    steering: Path
    results: Path
    ledger: Path
    adapters: dict[str, AdapterConfig]
    judges: tuple[JudgeConfig, ...] = ()
    template: str | None = None
    template_file: Path | None = None
    judges_file: Path | None = None  # the one that the settings name
    adapter: str = "kiro-cli"
    adapter_chosen: bool = False  # by a flag or a setting, not by default
    model: str | None = None
    trials: int = 3
    forced_trials: int | None = None  # the flag, which beats a definition
    epoch: str = ""
    tool_version: str = "exact"
    adaptive: bool | None = None  # None: only if max_trials is set
    max_trials: int | None = None
    require_effect: bool = False
    sandbox: str = "none"
    sandbox_network: bool = True

    @property
    def memo(self) -> _NoMemo:  # TRANSITIONAL, as is `cached` below
        return _NoMemo()

    @property
    def is_bash_layout(self) -> bool:
        """A repository that the bash harness ran in, and that has no settings yet."""
        return not self.file and (self.root / "tools/evals/definitions").is_dir()

    def shown(self, path: Path) -> str:
        return shown_path(path, self.root)


def load_settings(start: Path, flags: Mapping[str, Any] | None = None, *, cached: bool = True) -> Settings:
    """The settings found from `start` upwards, under `flags` (adapter, model, trials, epoch, judge, ...)."""
    try:
        return _with_flags(_read(start), flags or {}, start)
    except InputError as error:
        raise UsageError(str(error)) from None


def _find(start: Path) -> tuple[Path | None, str, Any]:
    for folder in (start, *start.parents):
        for path in (folder / "eval-harness.toml", folder / "pyproject.toml"):
            if not path.is_file():
                continue
            text, own = read_text(path, path.name), path.name != "pyproject.toml"
            if not own and "eval-harness" not in text:
                continue
            try:
                data = tomllib.loads(unfenced(text))
            except (tomllib.TOMLDecodeError, RecursionError) as error:
                line = re.search(r"at line (\d+)", str(error))
                fault = InputError(path.name, int(line[1]) if line else None, f"not valid TOML: {error}.")
                raise explained(fault, text) from None
            table = data.get("tool", {}).get("eval-harness") if isinstance(data.get("tool"), dict) else None
            if table is not None or own:
                return path, text, data if table is None else table
    return None, "", {}


def _line_in_toml(text: str, place: tuple[str | int, ...]) -> int | None:
    """tomllib keeps no lines, so each key of `place` is looked for after the one before it."""
    position, found = max(text.find("[tool.eval-harness"), 0), False
    for part in place:
        key = re.compile(rf"""(?m)(?:^[ \t]*|[\[.{{,] *)["']?({re.escape(str(part))})["']?[ \t]*[=.\]]""")
        if isinstance(part, str) and (match := key.search(text, position)):
            position, found = match.end(1), True
    return text.count("\n", 0, position) + 1 if found else None


def _read(start: Path) -> Settings:
    file, text, table = _find(start)
    root, shown = (file.parent, file.name) if file else (start, "settings")

    def fault(place: tuple[str | int, ...], cause: str) -> InputError:
        return InputError(shown, _line_in_toml(text, place), cause)

    def at(value: str) -> Path:
        return Path(os.path.normpath(root / os.path.expanduser(value.replace("\\", "/"))))

    if not isinstance(table, dict):
        raise fault((), "tool.eval-harness must be a table.")
    results = at(table["results"] if isinstance(table.get("results"), str) else "results")
    judges_file = table.pop("judges") if isinstance(table.get("judges"), str) else None
    data = validate("settings", table, shown, lambda place: _line_in_toml(text, place)) if table else {}
    data.pop("results", None)
    if (
        "definitions" in data
        and not at(data["definitions"]).is_dir()
        and data["definitions"] != "definitions"
    ):
        raise fault(("definitions",), f'there is no folder "{data["definitions"]}".')
    fixtures = data.pop("fixtures", "fixtures")
    adapters = _adapters(data.pop("adapters", {}), root, fault)
    judges = _judges(data.pop("judges", []), adapters, fault)
    if judges_file:
        judges = _judges_from(at(judges_file), judges_file, adapters)
        data["judges_file"] = at(judges_file)
    if template := data.pop("judge_template", None):
        data |= {"template": read_text(at(template), template), "template_file": at(template)}
        if "{{OUTPUT}}" not in data["template"]:
            raise InputError(template, None, "a judge template needs {{OUTPUT}} where the answer goes.")
    if "adapter" in data:
        data |= {"adapter": _known(data["adapter"], adapters, fault, ("adapter",)), "adapter_chosen": True}
    return Settings(
        root=root,
        file=file,
        definitions=at(data.pop("definitions", "definitions")),
        fixtures=at(fixtures),
        skills=tuple(map(at, data.pop("skills", None) or (f"{fixtures}/skills", *USUAL_SKILLS))),
        steering=at(data.pop("steering", f"{fixtures}/steering")),
        results=results,
        ledger=at(data.pop("ledger", "docs/development/deferred-runs.md")),
        adapters=adapters,
        judges=judges,
        **data,
    )


def _with_flags(settings: Settings, flags: Mapping[str, Any], start: Path) -> Settings:
    given = {name: value for name, value in flags.items() if value is not None}
    changes: dict[str, Any] = {
        name: given[name] for name in ("model", "epoch", "adaptive", "max_trials") if name in given
    }
    if "adapter" in given:
        name = _known(
            given["adapter"], settings.adapters, lambda _, cause: InputError("--adapter", None, cause)
        )
        changes |= {"adapter": name, "adapter_chosen": True}
    if "trials" in given:
        changes["forced_trials"] = given["trials"]
    if "judge" in given:
        changes["judges"] = _judges_from(start / given["judge"], given["judge"], settings.adapters)
    return settings._replace(**changes)


def _known(name: str, adapters: Mapping[str, Any], fault: Fault, place: tuple[str | int, ...] = ()) -> str:
    if name not in adapters and name not in ALIASES:
        raise fault(place, f'unknown adapter "{name}".' + suggest(name.lower(), adapters))
    return name if name in adapters else ALIASES[name]


def _adapters(tables: dict[str, dict[str, Any]], root: Path, fault: Fault) -> dict[str, AdapterConfig]:
    adapters = {name: AdapterConfig(name, name, root) for name in BUILT_IN}
    for name, table in tables.items():
        values: dict[str, Any] = {
            key: tuple(item) if isinstance(item, list) else item for key, item in table.items()
        }
        kind = values.pop("type", name if name in BUILT_IN else "command")
        if kind not in (*BUILT_IN, "command"):
            raise fault(("adapters", name, "type"), f'unknown type "{kind}".' + suggest(kind, BUILT_IN))
        if kind == "command" and "command" not in values:
            raise fault(
                ("adapters", name), f'adapter "{name}" needs a "command", or the "type" of a built-in one.'
            )
        adapters[name] = AdapterConfig(name, kind, root, **values)
    return adapters


def _judges_from(path: Path, shown: str, adapters: Mapping[str, Any]) -> tuple[JudgeConfig, ...]:
    source = YamlSource(path, shown)
    entries = source.validated("judges")["judges"]
    return _judges(
        entries, adapters, lambda place, cause: InputError(shown, source.document.line(place), cause)
    )


def _judges(
    entries: list[dict[str, Any]], adapters: Mapping[str, Any], fault: Fault
) -> tuple[JudgeConfig, ...]:
    tools = [_known(entry["tool"], adapters, fault, ("judges", n, "tool")) for n, entry in enumerate(entries)]
    unnamed = Counter(tool for tool, entry in zip(tools, entries, strict=True) if "name" not in entry)
    judges: dict[str, JudgeConfig] = {}
    for number, (tool, entry) in enumerate(zip(tools, entries, strict=True)):
        model = entry.get("model") or None
        name = entry.get("name") or (f"{tool}/{model}" if unnamed[tool] > 1 and model else tool)
        if name in judges:
            raise fault(("judges", number), f'two judges are called "{name}". Give each its own "name".')
        judges[name] = JudgeConfig(name, tool, model, entry.get("family"))
    return tuple(judges.values())
