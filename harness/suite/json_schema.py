"""The JSON Schema of a definition, for editors. It also allows the looser forms that the models convert."""

import json
from typing import Any

from harness.suite.schema import CHECK_KINDS, DefinitionFile

_NAME_ALONE = ("CallSpec", "CountedCallSpec", "EventSpec")
_WITH_CONDITIONS = ("CallSpec", "CountedCallSpec", "TextSpec", "FileSpec")


def definition_schema() -> str:
    schema = DefinitionFile.model_json_schema()
    models = schema["$defs"]
    for name in _WITH_CONDITIONS:
        models[name]["properties"]["conditions"] = models["CheckFile"]["properties"]["conditions"]
    schema = _loosened(schema)
    models = schema["$defs"]
    for name in _NAME_ALONE:
        models[name]["type"] = ["object", "string"]
    models["ConditionFile"]["type"] = ["object", "null"]
    models["CheckFile"]["oneOf"] = [{"required": [kind]} for kind in CHECK_KINDS]
    head = {"$schema": "https://json-schema.org/draft/2020-12/schema", "title": "eval-harness definition"}
    either = {"oneOf": [{"required": ["tasks"]}, {"required": ["input"]}]}
    return json.dumps(head | schema | either, indent=2) + "\n"


def _loosened(node: Any) -> Any:
    """The schema, loosened so that a bare 10 or true is text, and an optional key may be left blank."""
    if isinstance(node, list):
        return [_loosened(item) for item in node]
    if not isinstance(node, dict):
        return node
    loose = {key: _loosened(item) for key, item in node.items() if key != "title"}
    if loose.get("type") == "string" and "enum" not in loose:
        loose["type"] = ["string", "number", "boolean"]
    for name, field in loose.get("properties", {}).items():
        if field.get("default", True) in (None, "", [], {}):
            del field["default"]
        if name not in loose.get("required", ()):
            about = {key: field.pop(key) for key in ("description", "default") if key in field}
            forms = [form for form in field.get("anyOf", [field]) if form != {"type": "null"}]
            loose["properties"][name] = about | {"anyOf": [*forms, {"type": "null"}]}
    return loose
