"""Find which sections and reference files of a skill its effect rests on, and try the skill without the rest.

It shows its cost first, and asks at a terminal. Its trials are stored like any other, so a second run is free.
Exit 0, or 2 if something could not be measured.
"""

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Iterator, Sequence
from typing import Any

from harness.authoring.applying import apply_changes
from harness.cli import options, paying
from harness.errors import UsageError, suggest
from harness.experiments.ablation.outcome import Ablation
from harness.experiments.ablation.parts import MAIN, Outline
from harness.experiments.ablation.search import Search
from harness.experiments.ablation.trials import Trials
from harness.graph.plan import Plan, nodes_of
from harness.graph.planner import Planner, trials_for
from harness.report import text

EXAMPLE = """
ablate ticket-title --dry-run
ablate path/to/skill --adapter claude-code -n 4 --max-cost 20
ablate path/to/skill --keep Safety --apply
"""
_NOT_SHOWN = '"not shown" does not mean useless: these tasks may not exercise that part.'


def configure(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("skill", metavar="SKILL", help="a skill's name, folder or SKILL.md")
    options.add(parser, "--definition", "--tag", *options.AGENT_FLAGS, "--judge")
    add("--keep", action="append", default=[], metavar="TITLE", help="never trim this part; repeatable")
    add(
        "--max-loss",
        type=_points,
        default=1.0,
        metavar="POINTS",
        help="the loss that a trim must rule out (1)",
    )
    add("--apply", action="store_true", help="write the trimmed skill, if it is confirmed")
    paying.add_flags(parser)


def _points(word: str) -> float:
    if not (word.replace(".", "", 1).isdecimal() and 0 < float(word) <= 4):
        raise ArgumentTypeError(f'must be above 0 and at most 4, such as 0.5, not "{word}"')
    return float(word)


def run(args: Namespace) -> int:
    if args.trials == 1:
        raise UsageError("an interval needs at least 2 trials of each task. Raise --trials.")
    project, skill, definitions = paying.open_skill(args, "eval")
    outline = Outline(skill)
    reads_files = project.agent.tool.adapter.config.type not in ("local", "openai")
    parts = [index for index, part in enumerate(outline.parts) if part.lines or reads_files]
    if not outline.has_headings and all(outline.parts[index].lines for index in parts):
        cure = "Put a heading, such as ## Examples, above each passage to test."
        raise UsageError(f"{skill.shown}/{MAIN} has no sections. {cure}")
    if not definitions:
        cure = f"Draft some with: {args.program} init {skill.shown}"
        raise UsageError(
            f"no {'selected ' if args.definition or args.tag else ''}task tests {skill.name}. {cure}"
        )
    keep = [index for title in args.keep for index in _titled(outline, title)]
    search = Search(parts, max(2, *(trials_for(one, project.settings) for one in definitions)))
    with paying.paying(args, project) as payer:
        till = _Till(payer, search)
        trials = Trials(Planner(project), outline, definitions, till.conclude)
        ablation = Ablation(project, outline, trials, search, keep, args.max_loss)
        till.opening, till.whole = trials.plans(search.opening()), trials.of((), ablation.whole_trials)
        tasks = f"{text.count(len(trials.tasks), 'task')} of {', '.join(one.id for one in definitions)}"
        payer.screen.note(f"{skill.name}: {text.count(len(parts), 'part')} to test, on {tasks}.")
        if args.dry_run:
            calls = till.show_cost()
            if args.json:
                text.say_json({"dry_run": True, "parts": [outline.parts[n].title for n in parts], **calls})
            return 0
        ablation.run()
        if (loads := trials.loads(ablation.whole_trials)) and not all(loads):
            seen = f"{skill.name} loaded in only {sum(loads)} of {len(loads)} trials"
            payer.session.warn(f"{seen}, and its text counts only when it loads. Look at its description.")
    found = ablation.to_json()
    ablation.save(found)
    calls_made, trimmed = payer.session.calls(), found["trimmed"]
    applied: list[str] = []
    try:
        if args.apply and trimmed and trimmed["confirmed"]:
            changes = {MAIN: outline.without(ablation.removed)[MAIN].data} if trimmed["diff"] else {}
            applied = apply_changes(skill, {**changes, **dict.fromkeys(trimmed["deleted"])})
    finally:  # what was paid for is shown even if the file cannot be written
        found |= {"applied": applied, "calls": calls_made.to_json()}
        options.show(args, found, _lines(found, applying=args.apply))
        payer.screen.calls(calls_made)
    return 2 if found["causes"] else 0


def _titled(outline: Outline, title: str) -> list[int]:
    titles = [part.title for part in outline.parts]
    wanted = title.lstrip("# ").strip().casefold()
    if not (found := [index for index, own in enumerate(titles) if own.casefold() == wanted]):
        raise UsageError(f'--keep: {outline.skill.name} has no part "{title}".{suggest(title, titles)}')
    return found


class _Till:
    """Shows the cost and asks before the first call that the store lacks, however many steps in that comes."""

    opening: Sequence[Plan]  # the first step's plans
    whole: Sequence[Plan]  # those of them that try the whole skill

    def __init__(self, payer: paying.Payer, search: Search) -> None:
        self._payer, self._search, self._has_asked = payer, search, False

    def conclude(self, plans: Sequence[Plan]) -> None:
        if not self._has_asked and self._payer.owed(plans):
            self._has_asked = True
            self.show_cost()
            self._payer.confirm(self.whole)
        self._payer.conclude(plans)

    def show_cost(self) -> dict[str, int]:
        """Print the cost, and return its agent calls."""
        payer, search = self._payer, self._search
        owed, nodes = payer.owed(self.opening), nodes_of(slot for plan in self.whole for slot in plan.slots)
        usual, most = (search.rounds(mattering) / search.trials for mattering in (2, len(search.parts)))
        payer.screen.note(f"The first step: {payer.cost(owed)}.")
        if usual < most:
            payer.screen.note(f"In all, if two parts matter: up to {payer.cost(nodes, usual)}.")
        payer.screen.note(f"In all, at most: {payer.cost(nodes, most)}, less what is stored.")
        first, whole = (sum(node.role == "agent" for node in some) for some in (owed, nodes))
        return {"agent_calls": first, "most_agent_calls": round(whole * most)}


def _lines(found: dict[str, Any], *, applying: bool) -> Iterator[str]:
    table = [("part", "tokens", "delta", "95% interval", "verdict", "")]
    for part in found["sections"]:
        others = (part["group"] or 1) - 1
        notes = [f"removed with {text.count(others, 'other')}" if others else None, part["note"]]
        figures = str(part["tokens"]), text.figure(part["delta"], "+.2f"), text.interval(part["interval"])
        table.append((text.cut(part["title"], 48), *figures, part["verdict"], "; ".join(filter(None, notes))))
    yield from ["", *text.columns(table), "", "A delta is what the score loses without that part."]
    if any(part["verdict"] == "not shown" for part in found["sections"]):
        yield _NOT_SHOWN
    if trimmed := found["trimmed"]:
        yield from _trimmed_lines(trimmed)
    elif not found["causes"]:
        yield "There is nothing to trim."
    if found["applied"]:
        yield f"Changed {', '.join(found['applied'])}."
    elif applying:
        yield "Nothing was written."
    elif trimmed and trimmed["confirmed"]:
        yield "Read the diff. Hold a part with --keep TITLE, and write the rest of the trim with --apply."
    yield from (f"not measured: {cause}" for cause in found["causes"])


def _trimmed_lines(trimmed: dict[str, Any]) -> Iterator[str]:
    yield from ["", *trimmed["diff"].splitlines(), *(f"deleted: {path}" for path in trimmed["deleted"]), ""]
    saved, before = trimmed["tokens_saved"], trimmed["tokens_before"]
    yield f"The trimmed skill saves about {saved:,} of {before:,} tokens ({saved / before:.0%})."
    if trimmed["interval"]:
        change = f"{trimmed['delta']:+.2f} {text.interval(trimmed['interval'])}"
        loss = f"The largest loss that the data allows is {trimmed['largest_loss']:.2f}."
        yield f"Against the whole one, on {trimmed['trials']} fresh trials of each task: {change}. {loss}"
    yield (
        "It is confirmed on these tasks." if trimmed["confirmed"] else f"Not confirmed: {trimmed['reason']}."
    )
