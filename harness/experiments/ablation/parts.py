"""A skill's parts, which are the sections of its SKILL.md and its reference files, and the skill without some."""

import contextlib
import difflib
import posixpath
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple
from urllib.parse import unquote

from markdown_it import MarkdownIt

from harness.authoring.editing import Lines
from harness.errors import InputError
from harness.files import Files, decode
from harness.suite.front_matter import AS_A_YAML_DOCUMENT, find_front_matter
from harness.suite.skills import Skill
from harness.wording import one_line

MAIN = "SKILL.md"
OPENING = "(opening text)"
_REFERENCE = re.compile(r"(?i)(^|/)references?/.*\.(txt|rst)$|\.(md|mdx|markdown)$")
_FOR_PEOPLE = re.compile(r"(?i)(readme|changelog|contributing|licen[cs]e|notice)([-_.][^/]*)?$")
_NOT_FOR_READING = re.compile(r"(^|/)(assets|scripts|tests?|node_modules|\.[^/]*)/")


class SkillPart(NamedTuple):
    """A section, from its heading to the next of any level, or a whole file."""

    title: str  # a file's is its path
    file: str
    tokens: int
    lines: range | None = None  # of a section, counted from 0


class _Section(NamedTuple):
    title: str
    lines: range
    body: int  # the line at which its own text begins
    below: range  # the sections under its heading


def tokens_in(text: str) -> int:
    """An estimate, since each model has its own tokenizer: one for four bytes of UTF-8."""
    return -(-len(text.encode(errors="replace")) // 4)


class Outline:
    """A skill in parts, which are known by their index. Raises InputError if its SKILL.md is not text."""

    def __init__(self, skill: Skill) -> None:
        self.skill, self._shown = skill, posixpath.normpath(f"{skill.shown}/{MAIN}")
        self._lines = _lines_of(decode(skill.files[MAIN].data, self._shown))
        self._written = Lines.of(skill.files[MAIN].data, self._shown)  # the same lines, with their own ends
        self._sections = _sections_in(self._lines)
        # A heading with nothing but other headings under it is no part. It stays while any of those does.
        self._own = [one for one in self._sections if one.body < one.lines.stop or not one.below]
        self.has_headings = any(one.title != OPENING for one in self._sections)
        self.parts = [SkillPart(s.title, MAIN, tokens_in(self._text(s.lines)), s.lines) for s in self._own]
        self.parts += [SkillPart(p, p, tokens_in(_text_of(skill.files, p))) for p in _references(skill.files)]

    def _text(self, numbers: Collection[int]) -> str:
        return "".join(self._lines[number] for number in numbers)

    def _kept_lines(self, removed: Collection[int]) -> list[int]:
        gone = {self._own[index] for index in removed if index < len(self._own)}
        kept, cut = set(self._own) - gone, set[int]()
        for section in self._sections:
            if section in kept:
                continue
            is_above_kept = any(self._sections[below] in kept for below in section.below)
            cut.update(range(section.body, section.lines.stop) if is_above_kept else section.lines)
        numbers = [number for number in range(len(self._lines)) if number not in cut]
        while len(self._lines) - 1 in cut and numbers and not self._lines[numbers[-1]].strip():
            numbers.pop()
        return numbers

    def without(self, removed: Collection[int]) -> Files:
        """The skill's files without these parts. Every other byte stays as it is."""
        main, written = self.skill.files[MAIN], self._written
        kept = tuple(written.lines[number] for number in self._kept_lines(removed))
        gone = {self.parts[index].file for index in removed}
        files = {path: file for path, file in self.skill.files.items() if path == MAIN or path not in gone}
        return files | {MAIN: main._replace(data=written._replace(lines=kept).encoded())}

    def edit(self, removed: Collection[int]) -> dict[str, bytes | None]:
        """The files that removing these parts changes, each with its new bytes, or None if it goes."""
        files, changed = self.without(removed), (self.parts[index].file for index in removed)
        return {path: files[path].data if path in files else None for path in changed}

    def tokens(self, removed: Collection[int] = ()) -> int:
        """The tokens of SKILL.md, with its front matter, once these parts are removed."""
        return tokens_in(self._text(self._kept_lines(removed)))

    def still_named(self, removed: Collection[int]) -> dict[int, str]:
        """The files among these parts that what remains would name, each with the file that does."""
        named: dict[int, str] = {}
        files = self.without(removed)
        readable = (path for path in files if path != MAIN and b"\0" not in files[path].data[:1024])
        pending = [MAIN, *(path for path in readable if not _FOR_PEOPLE.match(path))]
        while pending:
            source = pending.pop(0)
            names = _names_in(_text_of(files if source == MAIN else self.skill.files, source))
            for index in removed:
                part = self.parts[index]
                if part.lines is None and index not in named and _is_among(part.file, names):
                    named[index] = source
                    pending.append(part.file)
        return named

    def named_by(self, others: Iterable[Skill]) -> dict[int, str]:
        """The files among its parts that other skills name, each with one that does."""
        files = {
            n: f"{self.skill.path.name}/{p.file}".encode() for n, p in enumerate(self.parts) if not p.lines
        }
        folder, named = f"{self.skill.path.name}/".encode(), dict[int, str]()
        for other in (one for one in others if files and one.real_path != self.skill.real_path):
            with contextlib.suppress(InputError):
                for data in (file.data for file in other.files.values() if folder in file.data):
                    named |= {
                        index: f"the skill {other.name}" for index, path in files.items() if path in data
                    }
        return named

    def diff(self, removed: Collection[int]) -> str:
        """The change to SKILL.md, as a unified diff that `git apply` takes."""
        # The lines' numbers are compared, so that a line is never taken for another with the same text.
        before, after = ([str(number) for number in self._kept_lines(parts)] for parts in ((), removed))
        changes = difflib.unified_diff(before, after, f"a/{self._shown}", f"b/{self._shown}")
        return "".join(
            line if line.endswith("\n") else line[0] + self._in_diff(int(line[1:])) for line in changes
        )

    def _in_diff(self, number: int) -> str:
        line = re.sub(r"\r\Z", "\n", self._written.lines[number])
        return line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n"


def _lines_of(text: str) -> list[str]:
    return re.findall(r"[^\n]*\n|[^\n]+", text)


def _text_of(files: Files, path: str) -> str:
    return decode(files[path].data, path, errors="replace")


def _sections_in(lines: Sequence[str]) -> list[_Section]:
    """The text before the first heading, if there is any, and each heading with its own text."""
    text = "".join(lines)
    front = find_front_matter(text, AS_A_YAML_DOCUMENT)
    start = len(_lines_of(text[: front.body])) if front else 0

    def first_text(number: int, end: int) -> int:
        return next((n for n in range(number, end) if lines[n].strip()), end)

    tokens = MarkdownIt("commonmark").disable("inline").parse("\n" * start + "".join(lines[start:]))
    headings = [
        (one_line(title.content) or "(untitled)", int(token.tag[1]), token.map)
        for token, title in pairwise(tokens)
        if token.type == "heading_open" and token.level == 0 and token.map  # not in a list or a quote
    ]
    ends = [*(span[0] for _, _, span in headings), len(lines)]
    opening = range(first_text(start, ends[0]), ends[0])
    sections = [_Section(OPENING, opening, opening.start, range(0))] if opening else []
    for number, (title, level, (first, after)) in enumerate(headings):
        later = (n for n in range(number + 1, len(headings)) if headings[n][1] <= level)
        end, own = ends[number + 1], len(sections)
        below = range(own + 1, own + next(later, len(headings)) - number)
        sections.append(_Section(title, range(first, end), first_text(after, end), below))
    return sections


def _references(files: Files) -> Iterator[str]:
    """The documents that are there for the agent to read."""
    for path in sorted(files):
        is_aside = path == MAIN or _FOR_PEOPLE.match(path) or _NOT_FOR_READING.search(path)
        if _REFERENCE.search(path) and not is_aside:
            yield path


def _names_in(text: str) -> set[str]:
    """What may be a file's name in a text, and each folder that it names whole, as in `references/*.md`."""
    return {word.rstrip(".") for word in re.findall(r"[\w.-]+(?:/(?!\.?\w))?", unquote(text))}


def _is_among(path: str, names: Collection[str]) -> bool:
    """Whether a file is named. Of a name with spaces the last word is enough, which errs towards keeping it."""
    *folders, name = path.split("/")
    return re.findall(r"[\w.-]+", name)[-1] in names or any(f"{folder}/" in names for folder in folders[-1:])
