"""Reading one case's files. Each fault is an InputError with its file and line."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from harness.errors import InputError, suggest
from harness.files import is_inside, read_text
from harness.suite.front_matter import AFTER_BLANK_LINES, find_front_matter
from harness.suite.parsing import Document, parse_json, parse_yaml
from harness.suite.plugin_evals.finding import GRADERS, PROMPT, SETTINGS
from harness.suite.plugin_evals.schema import GRADER_TYPES, CaseFile, Context, Grader, PromptFile
from harness.suite.settings import Settings
from harness.suite.source import validate

_BODY_KEYS = {"regex": "pattern", "llm": "criteria", "baseline": "criteria"}


class Reader(NamedTuple):
    """Reads the files of cases that lie in `top`, a plugin's or a skill's folder."""

    settings: Settings
    top: Path

    def text(self, path: Path) -> str:
        shown = self.settings.shown(path)
        if not (is_inside(path, self.top) or is_inside(path, self.settings.root)):
            raise InputError(shown, None, "is a link that leaves the project.")
        return read_text(path, shown)

    def markdown(self, path: Path) -> tuple[Document | None, str]:
        """A file's front matter, if it has any, and its body."""
        text, shown = self.text(path), self.settings.shown(path)
        if not AFTER_BLANK_LINES.opens(text):
            return None, text.strip()
        if not (place := find_front_matter(text, AFTER_BLANK_LINES)):
            raise InputError(shown, 1, "the front matter has no closing --- line.")
        lines_above = "\n" * text.count("\n", 0, place.start)
        document = parse_yaml(lines_above + text[place.start : place.end], shown)
        if not isinstance(document.data, dict | None):
            raise document.error((), "the front matter must be a mapping of keys to values.")
        return document._replace(data=document.data or {}), text[place.body :].strip()


class WrittenGrader(NamedTuple):
    grader: Grader
    document: Document


class WrittenCase(NamedTuple):
    """A case as its files have it, with prompt.md laid over case.yaml."""

    folder: Path
    prompt: str
    keys: PromptFile
    context: Context
    graders: list[WrittenGrader]
    notes: list[InputError]
    front_matter: Document
    case_file: Document

    def remark(self, key: str, cause: str) -> InputError:
        """An error or a note at the line of one of its keys."""
        written = self.case_file.data
        if key in self.front_matter.data or not written:
            return self.front_matter.error((key,), cause)
        at = next(
            ((part, key) for part in ("execution", "context") if key in (written.get(part) or ())), (key,)
        )
        return self.case_file.error(at, cause)


def main_file(folder: Path) -> Path:
    return folder / (PROMPT if (folder / PROMPT).is_file() else SETTINGS)


def read_case(folder: Path, reader: Reader) -> WrittenCase:
    shown = reader.settings.shown(main_file(folder))
    document, front_matter, body = Document({}, shown), Document({}, shown, lambda _: 1), ""
    if (folder / SETTINGS).is_file():
        document = _yaml_or_json(reader.text(folder / SETTINGS), reader.settings.shown(folder / SETTINGS))
    file = validate(CaseFile, document)
    if (folder / PROMPT).is_file():
        found, body = reader.markdown(folder / PROMPT)
        front_matter = found or front_matter
    given: dict[str, Any] = {}
    for part in (file, file.execution, validate(PromptFile, front_matter)):
        given |= {key: getattr(part, key) for key in part.model_fields_set & PromptFile.model_fields.keys()}
    if not (prompt := body or file.execution.prompt).strip():
        raise InputError(shown, 1, "the case has no prompt. Write it in prompt.md, or as execution.prompt.")
    notes: list[InputError] = []
    graders = [_grader(_part_of(document, number)) for number in range(len(file.graders))]
    graders += _grader_files(folder, reader, notes)
    if not graders:
        raise InputError(shown, 1, "the case has no grader. Add one as graders/NAME.md.")
    names = [one.grader.name for one in graders]
    for number, (grader, place) in enumerate(graders):
        if grader.name in names[:number]:
            raise place.error(("name",), f'two graders are called "{grader.name}".')
    keys = PromptFile.model_construct(**given)
    return WrittenCase(folder, prompt, keys, file.context, graders, notes, front_matter, document)


def _yaml_or_json(text: str, shown: str) -> Document:
    try:
        return parse_yaml(text, shown)
    except InputError:
        if not text.lstrip().startswith("{"):
            raise
        return parse_json(text, shown)  # the YAML library refuses tabs and JSON's escaped emoji


def _part_of(document: Document, number: int) -> Document:
    data = document.data["graders"][number]
    return Document(data, document.shown, lambda at: document.line(("graders", number, *at)))


def _grader_files(folder: Path, reader: Reader, notes: list[InputError]) -> Iterator[WrittenGrader]:
    for path in sorted((folder / GRADERS).glob("[!.]*")):
        document, body = reader.markdown(path) if path.suffix == ".md" else (None, "")
        if document is None:
            cause = "is not a grader, which is a .md file with front matter."
            notes += [InputError(reader.settings.shown(path), None, cause)] * (path.stem != "README")
            continue
        data = {"name": path.stem} | document.data
        # Beside the key that it stands for, a body is a comment.
        if body and (key := _BODY_KEYS.get(str(data.get("type")))) and data.get(key) is None:
            data[key] = body
            document = _with_body_at(
                document, key, reader.text(path).rstrip().count("\n") - body.count("\n") + 1
            )
        yield _grader(document._replace(data=data))


def _with_body_at(document: Document, key: str, line: int) -> Document:
    return document._replace(line=lambda at: line if at[:1] == (key,) else document.line(at))


def _grader(document: Document) -> WrittenGrader:
    if (kind := str(document.data.get("type") or "")) not in GRADER_TYPES:
        cause = f'unknown grader type "{kind}".' if kind else 'the grader has no "type".'
        raise document.error(("type",), cause + suggest(kind, GRADER_TYPES))
    return WrittenGrader(validate(GRADER_TYPES[kind], document), document)
