"""Skills and steering for agents without tools, which cannot load anything for themselves."""

from harness.adapters.protocol import Adapter, Request
from harness.files import read_text


def system_prompt(adapter: Adapter, request: Request) -> str:
    """The workspace's instructions, then each installed SKILL.md. Raises InputError for one unread."""
    if request.role == "judge":
        return ""
    names = [f"{adapter.skills_dir}/{skill}/SKILL.md" for skill in sorted(request.skills)]
    if (request.workspace / adapter.instructions_file).exists():
        names.insert(0, adapter.instructions_file)
    texts = [read_text(request.workspace / name, name).strip() for name in names]
    return "\n\n".join(filter(None, texts))
