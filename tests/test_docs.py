"""The manual's commands exist, its links lead somewhere, its examples load, and its walk-through works."""

import ast
import re
import shlex

import pytest
import yaml

from harness import limits
from harness.cli.main import COMMANDS, GUARDED, parser_for
from harness.suite.adapter_config import AdapterConfig
from harness.suite.settings import Settings, load_settings
from tests.support import REPOSITORY

PAGES = [REPOSITORY / "README.md", *sorted(REPOSITORY.glob("docs/*.md"))]
COMMAND = re.compile(r"(?:^|\| |uv run |nohup )(?:eval-harness|doit)(?= |$)(.*)")
PAGE_NAME = re.compile(r"(?<![\w/@])(docs/[\w-]+\.md)#?([\w-]*)")
LIMIT_ROWS = {
    "A definition, fixture, settings, judges, steering or evals file": ["INPUT_FILE_BYTES"],
    "YAML nesting": ["YAML_DEPTH"],
    "YAML values, with aliases expanded": ["YAML_NODES"],
    "Trials of one task": ["TRIALS"],
    "Turns of one conversation": ["TURNS"],
    "A skill, what it links to, or a task's attached files": ["FOLDER_BYTES", "FOLDER_FILES"],
    "A table of ratings or labels": ["TABLE_BYTES"],
    "Sub-agents within sub-agents": ["TRACE_DEPTH"],
    "Nesting of one event": ["EVENT_DEPTH"],
    "A file given to `ingest`": ["TRACE_FILE_BYTES"],
    "A store record, or one file of a bundle": ["RECORD_BYTES"],
    "A bundle, unpacked": ["BUNDLE_BYTES", "BUNDLE_FILES"],
    "One call's output": ["OUTPUT_BYTES", "STDERR_BYTES"],
    "One changed file": ["CHANGED_FILE_BYTES"],
    "A trial's changed files": ["CHANGED_BYTES", "CHANGED_FILES"],
    "Workspace entries looked at": ["WORKSPACE_ENTRIES"],
    "Folders searched for skills": ["SEARCHED_FOLDERS"],
    "Linked documents whose own links are followed": ["LINKED_DOCUMENTS"],
    "A judge's prompt": [],
    "Input files, documents and pictures of one judgment": [
        "JUDGED_INPUT_FILES",
        "JUDGED_DOCUMENTS",
        "JUDGED_PICTURES",
    ],
    "A document or picture": ["DOCUMENT_BYTES", "DOCUMENT_UNPACKED_BYTES"],
    "Reading it": ["DOCUMENT_MEMORY_BYTES", "DOCUMENT_SECONDS"],
    "Its text": ["DOCUMENT_CHARS"],
}


def blocks(page, language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"))


def commands(block):
    for line in block.replace("\\\n", " ").splitlines():
        if match := COMMAND.search(re.sub(r"^(\w+=\S+ )+", "", line.strip())):
            yield shlex.split(re.split(r" \d?[|>&<]", match[1])[0], comments=True)


def unknown_words(words):
    name = words.pop(0) if words and words[0] in (*COMMANDS, *GUARDED) else "run"
    return [] if "--help" in words else parser_for(name, "doit")[0].parse_known_intermixed_args(words)[1]


def leads_somewhere(path, anchor):
    if not (anchor and path.exists()):
        return path.exists()
    prose = re.sub(r"(?ms)^```.*?^```", "", path.read_text(encoding="utf-8"))
    headings = re.findall(r"(?m)^#+ (.*)", prose)
    return anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_commands_parse_and_links_lead_somewhere(page):
    for block in blocks(page, "sh"):
        for words in commands(block):
            assert unknown_words(list(words)) == [], words
    prose = re.sub(r"(?ms)^```.*?^```|`[^`\n]*`", "", page.read_text(encoding="utf-8"))
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose):
        assert leads_somewhere(page.parent / target if target else page, anchor), f"{target}#{anchor}"


def test_the_code_and_the_examples_point_to_pages_that_exist():
    """Of a test only the docstring is read, since its body makes up projects with pages of their own."""
    texts = {
        path: path.read_text("utf-8", "replace")
        for pattern in ("harness/**/*", "definitions/**/*", "fixtures/**/*", ".ci/*", "*.toml", "*.py")
        for path in REPOSITORY.glob(pattern)
        if path.is_file() and path.suffix != ".pyc"
    }
    for path in REPOSITORY.glob("tests/**/*.py"):
        if "docs/" in (source := path.read_text("utf-8")):
            texts[path] = ast.get_docstring(ast.parse(source)) or ""
    named = [(path, *found) for path, text in texts.items() for found in PAGE_NAME.findall(text)]
    assert named
    assert [
        (path, page) for path, page, anchor in named if not leads_somewhere(REPOSITORY / page, anchor)
    ] == []


def test_the_definitions_and_settings_that_the_manual_shows_are_valid(lab):
    """A part of a definition is tried with the rest filled in."""
    rest = {"skill": "memo", "tasks": [{"input": "Write it.", "criteria": "It is short."}]}
    shown = [yaml.safe_load(block) for page in PAGES for block in blocks(page, "yaml")]
    parts = [data for data in shown if data and data.keys() & {"tasks", "conditions", "checks"}]
    for number, data in enumerate(parts):
        lab.write(f"definitions/{number}.yaml", yaml.safe_dump(rest | data | {"id": f"shown-{number}"}))
    for name in "memo", "commit-format", "jar-safety", "ticket-title", "root-cause-first", "file-tickets":
        lab.skill(name)
    lab.write("fixtures/lost-cent.yaml", (REPOSITORY / "fixtures/lost-cent.yaml").read_bytes())
    lab.write("plugins/office/.claude-plugin/plugin.json", '{"name": "office"}')
    for name in (
        "fixtures/steering/house-style.md",
        "hidden/test.sh",
        "golden/a.txt",
        "servers/search/main.py",
    ):
        lab.write(name, "# Words\n")
    assert lab.run("lint", "--json").json["summary"]["definitions"] == len(parts) > 10
    for page in PAGES:
        for block in blocks(page, "toml"):
            lab.write("eval-harness.toml", block)
            load_settings(lab.root)


@pytest.mark.parametrize(("model", "page"), [(Settings, "commands.md"), (AdapterConfig, "adapters.md")])
def test_every_setting_is_in_its_table(model, page):
    first_cells = " ".join(re.findall(r"(?m)^\| (.*?) \|", (REPOSITORY / "docs" / page).read_text("utf-8")))
    keys = {name for name, field in model.model_fields.items() if not field.exclude}
    assert keys - set(re.findall(r"`\[?(\w+)", first_cells)) == set()


@pytest.mark.parametrize("name", COMMANDS)
def test_each_command_has_an_example_and_is_in_the_manual(name):
    parser, module = parser_for(name, "doit")
    assert f"example:\n  doit {name}" in parser.format_help()
    for words in commands("\n".join(f"doit {line}" for line in module.EXAMPLE.strip().splitlines())):
        assert unknown_words(words) == []
    assert f"`{name}" in (REPOSITORY / "docs/commands.md").read_text(encoding="utf-8")


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text(encoding="utf-8")
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []


def test_every_limit_has_its_row_and_its_figure():
    def shown(name):
        value = getattr(limits, name)
        if not name.endswith("BYTES"):
            return f"{value:,}"
        return f"{value / limits.MB:,g} MB" if value >= limits.MB else f"{value / 1024:g} kB"

    sizes = (REPOSITORY / "docs/limits.md").read_text(encoding="utf-8").partition("## Sizes")[2]
    rows = re.findall(r"(?m)^\| (?!What \|)(.*) \| (.*) \|$", sizes)
    figures = {what: re.findall(r"\d+(?:[,.]\d+)*(?: [kMG]B)?", limit) for what, limit in rows}
    assert figures == {what: list(map(shown, names)) for what, names in LIMIT_ROWS.items()}
    documented = {name for names in LIMIT_ROWS.values() for name in names}
    assert documented == {name for name in vars(limits) if name.isupper()} - {"MB"}


@pytest.mark.slow
def test_the_walk_through_runs_as_printed(lab):
    """The README's definition, under the commands that the manual gives for a day's work."""
    lab.events()
    lab.skill("commit-format")
    [definition] = blocks(PAGES[0], "yaml")
    lab.write("definitions/commit-format.yaml", definition)
    lab.hook("agent", '[ "$skilled" ] && { say "feat: GOOD"; exit; }')
    lab.run("init")
    ran = 0
    for words in commands(blocks(REPOSITORY / "docs/commands.md", "sh")[0]):
        lab.doit(*words)
        ran += 1
    assert ran >= 8
    assert lab.row()["status"] == "PASS"
