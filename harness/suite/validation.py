"""Checking data against a schema, and saying what is wrong in the user's terms."""

import re
from collections.abc import Callable
from typing import Any, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from harness.errors import InputError, suggest
from harness.suite import schema, settings_schema
from harness.suite.yaml_text import Place

MODELS: dict[str, type[BaseModel]] = {
    "definition": schema.DefinitionFile,
    "fixture": schema.FixtureFile,
    "options": schema.EvalsOptions,
    "judges": settings_schema.JudgesFile,
    "settings": settings_schema.SettingsFile,
}
_WANTED = {
    "string": "text",
    "int": "a whole number",
    "float": "a number",
    "finite": "a number",
    "bool": "true or false",
    "list": "a list",
    "dict": "a mapping of keys to values",
    "model": "a mapping of keys to values",
}


def validate(kind: str, data: Any, shown: str, line_of: Callable[[Place], int | None]) -> dict[str, Any]:
    """`data` in its normal form, without the values that are defaults."""
    model = MODELS[kind]
    if data is None:
        raise InputError(shown, 1, "the file is empty.")
    try:
        return model.model_validate(data).model_dump(mode="json", exclude_defaults=True)
    except ValidationError as error:
        # A misspelt key also leaves the right one missing, and the misspelling is the news.
        faults = sorted(
            error.errors(), key=lambda fault: (fault["type"] == "missing", line_of(fault["loc"]) or 0)
        )
        causes = [_describe(model, faults[0])]
        causes += [
            f"Also {shown}:{line_of(fault['loc'])}: {_describe(model, fault)}"
            for fault in faults[1:4]
            if fault["type"] != "missing"
        ]
        raise InputError(shown, line_of(faults[0]["loc"]), " ".join(causes)) from None


def _describe(model: type[BaseModel], fault: ErrorDetails) -> str:
    place, kind, given = (
        tuple(part for part in fault["loc"] if part != "[key]"),
        fault["type"],
        fault["input"],
    )
    name = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in place).lstrip(".")
    if kind == "extra_forbidden":
        key = str(place[-1])
        if model is schema.DefinitionFile and key in ("mode", "turns"):
            return f'"{key}" belongs to multi-turn definitions, which cannot be run.'
        return f'unknown key "{key}".' + suggest(key, _keys_at(model, place[:-1]))
    if kind == "missing":
        return f'"{name}" is missing.'
    if kind == "value_error":
        return f"{name}: {fault['msg'].removeprefix('Value error, ')}."
    if wanted := _WANTED.get(kind.split("_")[0]):
        cause = f"{name or 'the file'} must be {wanted}, not {_shown(given)}."
        if kind == "float_parsing" and re.fullmatch(r"-?\d+,\d+", str(given)):
            cause += f" Write {str(given).replace(',', '.')}."
        elif wanted == "text" and isinstance(given, dict | list):
            cause += " Put it in quotes."
        return cause
    return f"{name}: {fault['msg'].replace('Input should', 'must', 1)}; it is {_shown(given)}."


def _shown(value: Any) -> str:
    if isinstance(value, dict | list):
        return "a mapping" if isinstance(value, dict) else "a list" if value else "empty"
    return "empty" if value is None else f'"{str(value)[:60]}"'


def _keys_at(model: type[BaseModel], place: Place) -> list[str]:
    for part in place:
        if field := model.model_fields.get(str(part)):
            model = _model_in(field.annotation) or model
    return list(model.model_fields)


def _model_in(annotation: Any) -> type[BaseModel] | None:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return annotation
    return next(filter(None, map(_model_in, get_args(annotation))), None)
