"""A user's file as a pydantic model, or an error that says what is wrong in the user's terms."""

import re
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from harness.errors import InputError, suggest
from harness.files import decode, read_bytes
from harness.suite.parsing import Document, KeyPath, parse_yaml
from harness.suite.schema import DefinitionFile

Model = TypeVar("Model", bound=BaseModel)
_WANTED = {  # by the first word of pydantic's error type
    "string": "text",
    "int": "a whole number",
    "bool": "true or false",
    **dict.fromkeys(("float", "finite"), "a number"),
    **dict.fromkeys(("list", "tuple"), "a list"),
    **dict.fromkeys(("dict", "model"), "a mapping of keys to values"),
}


class YamlSource:
    """One YAML file. It is read at once, unless its `content` is given, and parsed at first use."""

    def __init__(self, path: Path, shown: str, content: bytes | None = None) -> None:
        self.path, self.shown = path, shown
        self.content = read_bytes(path, shown) if content is None else content

    @cached_property
    def document(self) -> Document:
        return parse_yaml(decode(self.content, self.shown), self.shown)


def validate(model: type[Model], document: Document, context: Any = None) -> Model:
    """The document as a `model`. Raises InputError, which names up to four faults and their lines."""
    if document.data is None:
        raise InputError(document.shown, 1, "the file is empty.")
    try:
        return model.model_validate(document.data, context=context)
    except ValidationError as error:
        # A misspelt key also leaves the right one missing, and the misspelling is the news.
        first, *others = sorted(
            error.errors(), key=lambda fault: (fault["type"] == "missing", document.line(fault["loc"]) or 0)
        )
        also = [
            f" Also {document.shown}:{document.line(fault['loc'])}: {_describe(model, fault)}"
            for fault in others[:3]
            if fault["type"] != "missing"
        ]
        raise document.error(first["loc"], _describe(model, first) + "".join(also)) from None


def _describe(model: type[BaseModel], fault: ErrorDetails) -> str:
    kind, given = fault["type"], fault["input"]
    at = tuple(part for part in fault["loc"] if part != "[key]")
    name = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in at).lstrip(".")
    if kind == "extra_forbidden":
        key = str(at[-1])
        if model is DefinitionFile and key in ("mode", "turns"):
            return f'"{key}" is not a key of a definition. A conversation is a task with "turns", "replies" or "user".'
        return f'unknown key "{key}".' + suggest(key, _keys_at(model, at[:-1]))
    if kind == "missing":
        return f'"{name}" is missing.'
    if kind == "value_error":
        return f"{name}: {fault['msg'].removeprefix('Value error, ')}."
    if wanted := _WANTED.get(kind.split("_")[0]):
        cause = f"{name or 'the file'} must be {wanted}, not {_in_words(given)}."
        if kind == "float_parsing" and re.fullmatch(r"-?\d+,\d+", str(given)):
            cause += f" Write {str(given).replace(',', '.')}."
        elif wanted == "text" and isinstance(given, dict | list):
            cause += " Put it in quotes."
        return cause
    return f"{name}: {fault['msg'].replace('Input should', 'must', 1)}; it is {_in_words(given)}."


def _in_words(value: Any) -> str:
    if isinstance(value, dict | list):
        return "a mapping" if isinstance(value, dict) else "a list" if value else "empty"
    return "empty" if value is None else f'"{str(value)[:60]}"'


def _keys_at(model: type[BaseModel], at: KeyPath) -> list[str]:
    """The keys that a file may have in the mapping `at`."""
    for part in at:
        if field := model.model_fields.get(str(part)):
            model = _model_in(field.annotation) or model
    return [key for key, field in model.model_fields.items() if not field.exclude]


def _model_in(annotation: Any) -> type[BaseModel] | None:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return annotation
    return next(filter(None, map(_model_in, get_args(annotation))), None)
