"""A project's settings: where its files are, which agent runs, and who judges."""

import os
import re
import tomllib
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import AfterValidator, Field, GetPydanticSchema, PlainValidator
from pydantic_core import PydanticKnownError

from harness.errors import InputError, UsageError, suggest
from harness.files import read_text
from harness.suite.adapter_config import AdapterTables, adapter_configs, use_adapter
from harness.suite.model import Agent
from harness.suite.parsing import Document, KeyPath, syntax_error, unfenced
from harness.suite.schema import (
    ONE_OR_MANY,
    DefinitionFile,
    EvalsOptions,
    Names,
    Seconds,
    Strict,
    Text,
    Trials,
)
from harness.suite.search import expand
from harness.suite.skills import shown_path
from harness.suite.source import YamlSource, validate

USUAL_SKILLS = ("skills", ".claude/skills", ".agents/skills", ".")
CACHE = ".cache"  # below the results folder; safe to delete
ALIASES = {"kiro": "kiro-cli"}  # as the bash harness's rows call it
T = TypeVar("T")


def _from_root(root: Path, written: str) -> Path:
    return Path(os.path.normpath(root / os.path.expanduser(written.replace("\\", "/"))))


def _unknown_key(value: Any) -> Any:
    raise PydanticKnownError("extra_forbidden")


# A path is written as text, from the project's folder, which is the validation's context.
_PathText = Annotated[str, AfterValidator(lambda written, info: _from_root(info.context, written))]
ProjectPath = Annotated[Path, GetPydanticSchema(lambda _, handler: handler.generate_schema(_PathText))]
Derived = Annotated[T, PlainValidator(_unknown_key), Field(exclude=True)]  # a field that no file may set


class JudgeConfig(Strict):
    tool: Text
    model: str | None = None
    name: Text = ""  # filled in on loading
    family: Text | None = None


class WriterConfig(Strict):
    tool: Text
    model: str | None = None


class JudgesFile(Strict):
    judges: list[JudgeConfig] = Field(min_length=1)
    # The bash harness allowed these keys, and nothing reads them.
    mode: Any = None
    temperature: Any = None
    scoring: Any = None
    rubric: Any = None


class Settings(Strict):
    """The keys of eval-harness.toml, with the flags applied. `load_settings` makes one."""

    adapter: Text = "kiro-cli"
    model: str | None = None
    trials: Trials = 3
    timeout: Seconds | None = None  # these three hold for each definition that gives none
    threshold: float | None = None
    delta_threshold: float | None = None
    case_threshold: Annotated[float, Field(ge=0, le=1)] = 1.0  # these two are for `claude plugin eval` cases
    allow_tools: Names = ()
    epoch: str = ""
    tool_version: Literal["exact", "minor", "any"] = "exact"
    adaptive: bool | None = None  # None: only if max_trials is set
    max_trials: Trials | None = None
    require_effect: bool = False
    sandbox: Literal["none", "bwrap"] = "none"
    sandbox_network: bool = True
    definitions: ProjectPath = Field("definitions", validate_default=True)
    fixtures: ProjectPath = Field("fixtures", validate_default=True)
    skills: Annotated[tuple[ProjectPath, ...], ONE_OR_MANY] = ()  # or FIXTURES/skills and USUAL_SKILLS
    steering: ProjectPath = Path("steering")  # by default, below the fixtures
    results: ProjectPath = Field("results", validate_default=True)
    ledger: ProjectPath = Field("docs/development/deferred-runs.md", validate_default=True)
    remote: str = ""  # the URL of a shared store
    remote_mode: Literal["write", "read"] = "write"
    judge_template: str = ""
    evidence_budget: Annotated[int, Field(ge=2_000, le=4_000_000)] = 300_000  # characters that a judge reads
    judges: tuple[JudgeConfig, ...] = ()  # the file may give the path of a judges file in their place
    writer: WriterConfig | None = None  # by default, the first judge
    adapters: AdapterTables = Field(default_factory=dict)  # the built-in ones too

    root: Derived[Path] = Path()
    file: Derived[Path | None] = None
    template: Derived[str | None] = None  # the text of judge_template
    template_file: Derived[Path | None] = None
    judges_file: Derived[Path | None] = None  # the one that the settings name
    adapter_chosen: Derived[bool] = False  # by a flag or a setting, not by default
    skills_chosen: Derived[bool] = False
    settings_model: Derived[str | None] = None  # `model` as it was before the flag
    forced_trials: Derived[int | None] = None  # the flag, which beats a definition
    forced_timeout: Derived[float | None] = None  # likewise
    forced_model: Derived[str | None] = None  # the flag, which beats a case's model
    scaffold: Derived[bool] = False  # the flag, without which no case's script is run

    @property
    def agent(self) -> Agent:
        return Agent(self.adapter, self.model)

    @property
    def other_tools(self) -> list[str]:
        """The adapters that are named as judges or as the writer."""
        return [one.tool for one in (*self.judges, self.writer) if one]

    @property
    def is_bash_layout(self) -> bool:
        """Whether this is a repository that the bash harness ran in, and that has no settings yet."""
        return not self.file and (self.root / "tools/evals/definitions").is_dir()

    def timeout_chosen(self, file: DefinitionFile | EvalsOptions) -> float | None:
        """The flag's timeout, or else the file's, or else the setting's."""
        own = file.timeout if "timeout" in file.model_fields_set else None
        return self.forced_timeout or own or self.timeout

    def options_of(self, file: DefinitionFile | EvalsOptions) -> dict[str, Any]:
        """The timeout and the gates that hold for a file. Rows and record names spell them as floats."""
        options = {"timeout": self.timeout_chosen(file) or file.timeout}
        for name in ("threshold", "delta_threshold"):
            is_own = name in file.model_fields_set or getattr(self, name) is None
            options[name] = getattr(file if is_own else self, name)
        return {name: float(value) for name, value in options.items()}

    def adapter_meant(self, name: str) -> str:
        """The adapter's own name for one that may be an alias."""
        return name if name in self.adapters else ALIASES.get(name, name)

    def shown(self, path: Path) -> str:
        return shown_path(path, self.root)

    def _replace(self, **changes: Any) -> Self:
        return self.model_copy(update=changes)


def load_settings(start: Path, flags: Mapping[str, Any] | None = None) -> Settings:
    """The settings found from `start` upwards, under `flags` (adapter, model, trials, epoch, judge, ...)."""
    try:
        return _with_flags(_read(start), flags or {}, start)
    except InputError as error:
        raise UsageError(str(error)) from None


def _find(start: Path) -> tuple[Path | None, Document]:
    """The nearest file that has settings, and our table in it."""
    for folder in (start, *start.parents):
        for path in filter(Path.is_file, (folder / "eval-harness.toml", folder / "pyproject.toml")):
            text, own = read_text(path, path.name), path.name != "pyproject.toml"
            if not own and "eval-harness" not in text:
                continue
            data = _parse_toml(text, path.name)
            table = data["tool"].get("eval-harness") if isinstance(data.get("tool"), dict) else None
            if table is not None or own:
                ours = data if table is None else table
                return path, Document(ours, path.name, partial(_line_in_toml, text))
    return None, Document({}, "settings")


def _parse_toml(text: str, shown: str) -> dict[str, Any]:
    try:
        return tomllib.loads(unfenced(text))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        line = re.search(r"at line (\d+)", str(error))  # before Python 3.14 it is only in the text
        raise syntax_error(text, shown, int(line[1]) if line else None, f"not valid TOML: {error}.") from None


def _line_in_toml(text: str, at: KeyPath) -> int | None:
    """The line of a key. TOML parsers keep none, so each part of `at` is looked for after the one before it."""
    position, found = max(text.find("[tool.eval-harness"), 0), False
    for part in at:
        key = re.compile(rf"""(?m)(?:^[ \t]*|[\[.{{,] *)["']?({re.escape(str(part))})["']?[ \t]*[=.\]]""")
        if isinstance(part, str) and (match := key.search(text, position)):
            position, found = match.end(1), True
    return text.count("\n", 0, position) + 1 if found else None


def _read(start: Path) -> Settings:
    file, document = _find(start)
    root, table = file.parent if file else start, document.data
    if not isinstance(table, dict):
        raise document.error((), "tool.eval-harness must be a table.")
    judges_file = table.pop("judges") if isinstance(table.get("judges"), str) else None
    if type(table.get("results")) in (int, float):
        del table["results"]  # a number has never moved the store, and must not start to
    settings = validate(Settings, document, context=root)
    if table.get("definitions", "definitions") != "definitions" and not settings.definitions.is_dir():
        raise document.error(("definitions",), f'there is no folder "{table["definitions"]}".')
    chosen = tuple(dict.fromkeys(folder for entry in settings.skills for folder in expand(entry, root)))
    settings = settings._replace(
        root=root,
        file=file,
        skills=chosen or (settings.fixtures / "skills", *(root / name for name in USUAL_SKILLS)),
        skills_chosen=bool(chosen),
        steering=settings.steering if "steering" in table else settings.fixtures / settings.steering,
        adapters=adapter_configs(settings.adapters, root, document),
    )
    found: dict[str, Any] = {"judges": _named(settings.judges, settings, document)}
    if judges_file:
        path = _from_root(root, judges_file)
        found |= {"judges": _judges_in(path, judges_file, settings), "judges_file": path}
    if shown := settings.judge_template:
        path = _from_root(root, shown)
        found |= {"template": read_text(path, shown), "template_file": path}
        if "{{OUTPUT}}" not in found["template"]:
            raise InputError(shown, None, "a judge template needs {{OUTPUT}} where the answer goes.")
    if writer := settings.writer:
        tool = _known(writer.tool, settings, document, "writer", "tool")
        found["writer"] = WriterConfig(tool=tool, model=writer.model or None)
    if "adapter" in table:
        found |= {"adapter": _known(settings.adapter, settings, document, "adapter"), "adapter_chosen": True}
    return settings._replace(**found)


def _with_flags(settings: Settings, flags: Mapping[str, Any], start: Path) -> Settings:
    given = {name: value for name, value in flags.items() if value is not None}
    changes = {name: given[name] for name in given if name in ("model", "epoch", "adaptive", "max_trials")}
    if "adapter" in given:
        name = _known(given["adapter"], settings, Document(None, "--adapter"))
        changes |= {"adapter": name, "adapter_chosen": True}
    if "judge" in given:
        changes["judges"] = _judges_in(start / given["judge"], given["judge"], settings)
    return settings._replace(
        **changes,
        settings_model=settings.model,
        forced_trials=given.get("trials"),
        forced_timeout=given.get("timeout"),
        forced_model=given.get("model"),
        scaffold=bool(given.get("scaffold")),
    )


def _known(name: str, settings: Settings, document: Document, *at: str | int) -> str:
    """The adapter that `name` means, where `document` has it `at` these keys."""
    meant = settings.adapter_meant(name)
    if not use_adapter(meant, settings.adapters, settings.root):
        raise document.error(at, f'unknown adapter "{name}".' + suggest(name.lower(), settings.adapters))
    return meant


def _judges_in(path: Path, shown: str, settings: Settings) -> tuple[JudgeConfig, ...]:
    document = YamlSource(path, shown).document
    return _named(validate(JudgesFile, document).judges, settings, document)


def _named(written: Sequence[JudgeConfig], settings: Settings, document: Document) -> tuple[JudgeConfig, ...]:
    """The judges, each with a known tool and a name of its own."""
    tools = [_known(judge.tool, settings, document, "judges", n, "tool") for n, judge in enumerate(written)]
    unnamed = Counter(tool for tool, judge in zip(tools, written, strict=True) if not judge.name)
    judges: dict[str, JudgeConfig] = {}
    for number, (tool, judge) in enumerate(zip(tools, written, strict=True)):
        name = judge.name or (f"{tool}/{judge.model}" if unnamed[tool] > 1 and judge.model else tool)
        if name in judges:
            cause = f'two judges are called "{name}". Give each its own "name".'
            raise document.error(("judges", number), cause)
        judges[name] = judge.model_copy(update={"name": name, "tool": tool, "model": judge.model or None})
    return tuple(judges.values())
