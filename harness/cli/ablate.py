"""Find which sections and reference files of a skill its effect rests on, and try the skill without the rest.

It shows its cost first, and asks at a terminal. Its trials are stored like any other, so a second run is free.
Exit 0, or 2 if something could not be measured.
"""

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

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
    paying.add_skill_flags(parser, "the trimmed skill")
    options.add(parser, *options.AGENT_FLAGS, "--judge")
    add("--keep", action="append", default=[], metavar="TITLE", help="never trim this part; repeatable")
    add(
        "--max-loss",
        type=_points,
        default=1.0,
        metavar="POINTS",
        help="the loss that a trim must rule out (1)",
    )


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
    is_confirmed = found["trimmed"] and found["trimmed"]["confirmed"]
    payer.deliver(found, _lines(found), skill, outline.edit(ablation.removed) if is_confirmed else {})
    return 2 if found["causes"] else 0


def _titled(outline: Outline, title: str) -> list[int]:
    titles = [part.title for part in outline.parts]
    wanted = title.lstrip("# ").strip().casefold()
    if not (found := [index for index, own in enumerate(titles) if own.casefold() == wanted]):
        hint = suggest(title, titles) or " --dry-run --json lists them."
        raise UsageError(f'--keep: {outline.skill.name} has no part "{title}".{hint}')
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
            self.show_cost(plans)
            self._payer.confirm(self.whole)
        self._payer.conclude(plans)

    def show_cost(self, later: Sequence[Plan] = ()) -> dict[str, int]:
        """Print the cost, and return its agent calls. `later` is the step to price if the first is stored."""
        payer, search = self._payer, self._search
        owed, nodes = payer.owed(self.opening), nodes_of(slot for plan in self.whole for slot in plan.slots)
        usual, most = (search.rounds(mattering) / search.trials for mattering in (2, len(search.parts)))
        step, shown = ("next", payer.owed(later)) if later and not owed else ("first", owed)
        payer.screen.note(f"The {step} step: {payer.cost(shown)}.")
        if usual < most:
            payer.screen.note(f"In all, if two parts matter: up to {payer.cost(nodes, usual)}.")
        payer.screen.note(f"In all, at most: {payer.cost(nodes, most)}, less what is stored.")
        first, whole = (sum(node.role == "agent" for node in some) for some in (owed, nodes))
        return {"agent_calls": first, "most_agent_calls": round(whole * most)}


def _lines(found: dict[str, Any]) -> Iterator[str]:
    table = [("part", "tokens", "delta", "95% interval", "verdict", "")]
    uses = Counter(part["title"] for part in found["sections"])
    for part in found["sections"]:
        place = f" (line {part['lines'][0]})" if uses[part["title"]] > 1 and part["lines"] else ""
        others = (part["group"] or 1) - 1
        notes = [f"removed with {text.count(others, 'other')}" if others else None, part["note"]]
        figures = str(part["tokens"]), text.figure(part["delta"], "+.2f"), text.interval(part["interval"])
        title = text.cut(part["title"], 48) + place
        table.append((title, *figures, part["verdict"], "; ".join(filter(None, notes))))
    yield from ["", *text.columns(table), "", "A delta is what the score loses without that part."]
    if any(part["verdict"] == "not shown" for part in found["sections"]):
        yield _NOT_SHOWN
    if trimmed := found["trimmed"]:
        yield from _trimmed_lines(trimmed)
    elif not found["causes"]:
        yield "There is nothing to trim."
    yield from (f"not measured: {cause}" for cause in found["causes"])


def _trimmed_lines(trimmed: dict[str, Any]) -> Iterator[str]:
    yield from ["", *trimmed["diff"].splitlines(), *(f"deleted: {path}" for path in trimmed["deleted"]), ""]
    saved, before = trimmed["tokens_saved"], trimmed["tokens_before"]
    yield f"The trimmed skill saves about {saved:,} of {before:,} tokens ({saved / before:.0%})."
    if trimmed["interval"]:
        change = f"{trimmed['delta']:+.2f} {text.interval(trimmed['interval'])}"
        loss = f"The largest loss that the data allows is {trimmed['largest_loss']:.2f}."
        yield f"Against the whole one, on {trimmed['trials']} fresh trials of each task: {change}. {loss}"
    if trimmed["confirmed"]:
        yield "It is confirmed on these tasks. Read the diff, and hold any part with --keep TITLE."
    else:
        yield f"Not confirmed: {trimmed['reason']}."
