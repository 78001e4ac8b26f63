"""Which shell commands load a skill."""

import pytest

from harness.trace.skill_loads import skills_printed

FILE = ".agents/skills/jar/SKILL.md"
TEXT = "---\nname: jar\ndescription: For jars.\n---\nHold it.\n"


@pytest.mark.parametrize(
    "command",
    [
        f"cat {FILE}",
        f"cat '/tmp/a b/{FILE}' 2>/dev/null",
        f"""/bin/bash -lc "sed -n '1,200p' {FILE}" """,
        f"git status\nnl -ba {FILE} | head -50",
        "cd .agents/skills/jar && cat ./SKILL.md",
        "cat .agents/skills/*/SKILL.md",
        'for f in .agents/skills/*/SKILL.md; do cat "$f"; done',
        r"Get-Content -Raw C:\w\.agents\skills\jar\SKILL.md",
    ],
)
@pytest.mark.parametrize("ok", [True, False])
def test_printing_the_file_is_a_load_whatever_else_in_the_command_failed(command, ok):
    assert skills_printed(command, TEXT, ok) == ["jar"]


@pytest.mark.parametrize(
    ("command", "output"),
    [
        ("find . -name SKILL.md", FILE),
        ("find . -name SKILL.md | head -5", FILE),
        (f"ls -l {FILE}; wc -l {FILE}", FILE),
        (f"grep name {FILE}", "name: jar"),
        (f"echo cat {FILE}", f"cat {FILE}"),
        (f"cat {FILE}; ls", f"cat: {FILE}: No such file or directory\nproject"),
        (f"cat {FILE} 2>/dev/null || true", ""),
        (f"cat > {FILE} <<EOF\nit's new\nEOF\necho written", "written"),
        (f"sed -i s/a/b/ {FILE} && echo edited", "edited"),
        ("cat docs/jar/SKILL.md", TEXT),
        ("cat .agents/skills/jar/references/more.md", TEXT),
    ],
)
def test_naming_the_file_is_not(command, output):
    assert skills_printed(command, output, True) == []
