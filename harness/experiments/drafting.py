"""`init --draft`: one skill's two drafts, the writer's call that fills them in, and the edits that follow."""

from collections.abc import Callable
from functools import partial

from harness.authoring.drafts import Draft, drafts_of, schema_edits
from harness.authoring.editing import FileEdit
from harness.authoring.written_drafts import Written, question, read_reply
from harness.graph.nodes.node import Node
from harness.graph.nodes.writing import WritingNode
from harness.graph.project import Project
from harness.suite.skills import Skill


class Drafting:
    """The drafting of one skill's definitions. `name` is that of the call's doit task."""

    def __init__(self, project: Project, skill: Skill, name: str) -> None:
        self._settings, self.drafts = project.settings, drafts_of(skill, project.suite)
        read = partial(read_reply, skill=skill, drafts=self.drafts, library=project.suite.library)
        self.node = WritingNode(project, name, question(skill, project.writer), read)

    @property
    def is_wanted(self) -> bool:
        return any(draft.is_blank for draft in self.drafts)

    @property
    def is_owed(self) -> bool:
        """Whether it takes a call."""
        return self.is_wanted and not self.node.is_stored()

    def edits(self, write: Callable[[Node], None]) -> list[FileEdit]:
        """What to do to each file. `write` makes the call. Raises HarnessError if that gave nothing to use."""
        if not self.is_wanted:
            return [self._kept(draft) for draft in self.drafts]
        write(self.node)
        # Each draft is looked at again, since the author may have typed while the writer wrote.
        own = [
            self._filled(draft, written) if draft.is_blank else self._kept(draft)
            for draft, written in zip(self.drafts, self.node.value(), strict=True)
        ]
        return [*own, *schema_edits(self._settings)]

    def _filled(self, draft: Draft, written: Written) -> FileEdit:
        note = f"A model wrote {self._settings.shown(draft.path)}. Review it before you trust a verdict."
        return FileEdit(draft.path, written.text, [note, *written.notes])

    def _kept(self, draft: Draft) -> FileEdit:
        note = f"{self._settings.shown(draft.path)} is filled in already. Delete it to have it drafted."
        return FileEdit(draft.path, None, [note])
