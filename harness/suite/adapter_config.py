"""The `[adapters.NAME]` tables, and where the class of each type of adapter is found. None is imported here."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, ConfigDict, Field, PrivateAttr, TypeAdapter, create_model

from harness.errors import InputError, suggest
from harness.suite.parsing import Document
from harness.suite.schema import InsidePath, Names, Strict, Words
from harness.suite.source import validate

ENTRY_POINTS = "eval_harness.adapters"
_CLI_CLASSES = {
    "claude-code": "harness.adapters.agents.claude_code:ClaudeCode",
    "codex": "harness.adapters.agents.codex:Codex",
    "opencode": "harness.adapters.agents.opencode:OpenCode",
    "crush": "harness.adapters.agents.crush:Crush",
    "gemini": "harness.adapters.agents.gemini:Gemini",
    "kiro-cli": "harness.adapters.agents.kiro:Kiro",
    "agy": "harness.adapters.agents.agy:Agy",
}
CLIS = tuple(_CLI_CLASSES)
BUILT_IN = {  # each can be used without a table
    **_CLI_CLASSES,
    "openai": "harness.adapters.agents.openai:OpenAI",
    "local": "harness.adapters.agents.local:Local",
}
OWN_TYPES = {**BUILT_IN, "command": "harness.adapters.agents.command:CommandAdapter"}


class AdapterConfig(Strict):
    """One adapter's settings. An adapter from another package may extend this with keys of its own."""

    type: str = "command"
    command: Words = ()  # for a built-in CLI, replaces the program's name
    version_command: Words = ()
    args: Words = ()  # added to the command
    env: dict[str, str] = Field(default_factory=dict)
    key_env: Names = ()  # inherited variables whose values are part of the key
    output: Literal["text", "events"] | None = None
    skills_dir: InsidePath | None = None
    inputs: Names = ()
    model: str | None = None  # used when neither a flag nor the settings name one
    concurrency: Annotated[int, Field(ge=1)] | None = None
    base_url: str | None = None
    api_key_env: str | None = None
    temperature: Annotated[float, Field(ge=0)] | None = None
    max_tokens: Annotated[int, Field(ge=1)] | None = None
    images: bool = True  # false for a judge whose model reads only text
    mcp: bool = False  # true for a `command` that connects to the servers in EVAL_MCP_CONFIG
    max_prompt_chars: Annotated[int, Field(ge=4000)] | None = None  # the most that it can read as a judge
    _name: str = PrivateAttr()
    _root: Path = PrivateAttr()

    @property
    def name(self) -> str:
        """The NAME of its table."""
        return self._name

    @property
    def root(self) -> Path:
        """The project's folder."""
        return self._root

    def named(self, name: str, root: Path, **changes: Any) -> Self:
        """A copy that belongs to the adapter `name` of the project at `root`."""
        copy = self.model_copy(update=changes)
        copy._name, copy._root = name, root
        return copy

    def own_settings(self) -> dict[str, Any]:
        """The values, as JSON, of the keys that a subclass adds, where they are not the defaults."""
        own = type(self).model_fields.keys() - AdapterConfig.model_fields.keys()
        return self.model_dump(mode="json", include=own, exclude_defaults=True) if own else {}


class ThirdPartyConfig(AdapterConfig):
    """The settings of another package's adapter, until it is used: only its class knows all of its keys."""

    model_config = ConfigDict(extra="allow")
    _document: Document = PrivateAttr(Document({}, "settings"))  # the file that has its table, if one does

    def error(self, cause: str) -> InputError:
        """An error at the line that names this adapter's type."""
        return self._document.error(("adapters", self.name, "type"), cause)

    def candidates(self) -> list[str]:
        """The classes that its type may mean, each as "module:Class". Raises InputError if there is none."""
        if ":" in self.type:
            return [self.type]
        if self.type not in (installed := _installed_types()):
            raise self.error(f'unknown type "{self.type}".' + suggest(self.type, [*BUILT_IN, *installed]))
        return sorted(installed[self.type])

    def class_path(self) -> str:
        """Its one class. Raises InputError."""
        if len(paths := self.candidates()) > 1:
            raise self.error(f'two packages offer "{self.type}". Set type to one of: {", ".join(paths)}.')
        return paths[0]

    def as_model(self, model: Any) -> AdapterConfig:
        """These settings as the model that its class names. Raises InputError."""
        # They are checked in their place in the file, so that an error has its line and the key's full name.
        file: Any = create_model("File", __base__=Strict, adapters=(dict[str, model], ...))
        data = {"adapters": {self.name: self.model_dump(exclude_unset=True, exclude_none=True)}}
        config: AdapterConfig = validate(file, self._document._replace(data=data)).adapters[self.name]
        return config.named(self.name, self.root)


def _installed_types() -> dict[str, set[str]]:
    """The classes that other packages offer under each name. Finding them is too slow for every run."""
    from importlib.metadata import entry_points

    found: dict[str, set[str]] = {}
    for point in entry_points(group=ENTRY_POINTS):
        if point.name not in OWN_TYPES:
            found.setdefault(point.name, set()).add(point.value)
    return found


def _is_third_party(name: str, table: Any) -> bool:
    """Whether a table names another package's type, or is named after one and has no `command`."""
    if not isinstance(table, dict):
        return False
    if "type" in table:
        return str(table["type"]) not in OWN_TYPES
    return name not in BUILT_IN and "command" not in table and name in _installed_types()


def _allow_own_keys(tables: Any) -> Any:
    if not isinstance(tables, dict):
        return tables
    others = {name: {"type": name} | table for name, table in tables.items() if _is_third_party(name, table)}
    return tables | TypeAdapter(dict[str, ThirdPartyConfig]).validate_python(others) if others else tables


AdapterTables = Annotated[dict[str, AdapterConfig], BeforeValidator(_allow_own_keys)]


def adapter_configs(tables: AdapterTables, root: Path, document: Document) -> dict[str, AdapterConfig]:
    """The built-in adapters and those of the settings file `document`, by name. Raises InputError."""
    configs = {name: AdapterConfig.model_construct(type=name).named(name, root) for name in BUILT_IN}
    for name, table in tables.items():
        adjusts_built_in = name in BUILT_IN and "type" not in table.model_fields_set
        configs[name] = config = table.named(name, root, type=name if adjusts_built_in else table.type)
        if isinstance(config, ThirdPartyConfig):
            config._document = document
            config.candidates()  # a misspelt type is refused at once; a broken package only when it is used
        elif config.type == "command" and not config.command:
            cause = f'adapter "{name}" needs a "command", or the "type" of a built-in one.'
            raise document.error(("adapters", name), cause)
        elif config.key_env and config.type in ("openai", "local"):
            cause = f'"key_env" is for adapters that run a program, and {config.type} runs none.'
            raise document.error(("adapters", name, "key_env"), cause)
    return configs


def installed_configs(root: Path) -> dict[str, AdapterConfig]:
    """The adapters that other packages offer, as they are without a table."""
    return {name: ThirdPartyConfig(type=name).named(name, root) for name in sorted(_installed_types())}


def use_adapter(name: str, configs: dict[str, AdapterConfig], root: Path) -> bool:
    """Whether `name` can be the agent or a judge. One that is installed but has no table joins `configs`."""
    if name not in configs and name in (installed := installed_configs(root)):
        configs[name] = installed[name]
    return name in configs
