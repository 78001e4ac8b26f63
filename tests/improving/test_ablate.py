"""`ablate`, under a scripted agent whose answer depends on the words that its skill holds."""

import json
import os
import re

import pytest

from tests.plugin_evals.suites import case, plugin

FRONT = "---\nname: one\ndescription: Use when asked to write something.\n---\n"
READS = """
has() { grep -rqs "$1" .agents; }
%s
if %s; then say "GOOD answer"; else say "plain answer"; fi; exit
"""
slow = pytest.mark.slow


def sections(*words):
    return FRONT + "".join(f"\n## S{number}\n\nIt says {word}.\n" for number, word in enumerate(words))


def project(lab, *words, good="has KEY", before="", tasks=2, **keys):
    path = lab.write("fixtures/skills/one/SKILL.md", sections(*words))
    checked = [{"input": f"Do {n}.", "checks": [{"output": {"contains": "GOOD"}}]} for n in range(tasks)]
    lab.define(**{"tasks": checked, "trials": 2} | keys)
    lab.hook("agent", READS % (before, good))
    return path


def having(found, verdict):
    return [part["title"] for part in found["sections"] if part["verdict"] == verdict]


def test_it_finds_the_section_confirms_the_trim_and_is_free_the_second_time(lab):
    path = project(lab, "a", "KEY", "b")
    path.write_bytes(before := sections("a", "KEY", "b").replace("\n", "\r\n").encode())
    first = lab.run("ablate", "one", "--json")
    found, trimmed = first.json, first.json["trimmed"]
    assert [(p["title"], p["verdict"], p["delta"], p["lines"]) for p in found["sections"]] == [
        ("S0", "not shown", 0, [6, 9]),
        ("S1", "needed", 4, [10, 13]),
        ("S2", "not shown", 0, [14, 16]),
    ]
    assert trimmed["confirmed"] and trimmed["largest_loss"] == pytest.approx(0.545, abs=0.001)
    assert "-## S0" in trimmed["diff"] and trimmed["tokens_saved"] == pytest.approx(38 / 4, abs=0.5)
    # The whole skill and three cuts on 2 x 2 trials, then both versions on 2 x 4 fresh ones.
    assert first.paid == (32, 0) and "at most: 32 agent calls" in first.err
    assert json.loads((lab.results / "ablations/one.json").read_text())["sections"] == found["sections"]
    assert path.read_bytes() == before

    again = lab.run("ablate", "fixtures/skills/one/SKILL.md", "--apply")
    assert again.paid == (0, 0) and again.probes == 0 and "does not mean useless" in again.out
    assert path.read_bytes() == (FRONT + "\n## S1\n\nIt says KEY.\n").replace("\n", "\r\n").encode()


@slow
def test_groups_save_calls_and_a_budget_or_gc_loses_none(lab):
    words = ["KEY" if n == 5 else "LOCK" if n == 22 else "filler" for n in range(32)]
    project(lab, *words, good="has KEY && has LOCK", tasks=3, trials=3)
    lab.with_doit()
    assert lab.doit().paid == (18, 0)
    priced = lab.doit("ablate", "one", "--dry-run", "--json")
    assert priced.paid == (0, 0) and priced.json["agent_calls"] == 24

    stopped = lab.run("ablate", "one", "--max-calls", 40, "--json", "--apply", code=2)
    assert stopped.paid == (40, 0) and "budget of 40" in stopped.json["causes"][0]
    assert having(stopped.json, "needed") == [] and stopped.json["trimmed"] is None
    assert not (lab.results / "ablations").exists()
    lab.run("gc", "--yes")
    rest = lab.run("ablate", "one", "-n", 3, "--json")
    assert having(rest.json, "needed") == ["S5", "S22"] and rest.json["trimmed"]["confirmed"]
    assert "The next step: " in rest.err
    assert 9 + 40 + rest.paid[0] == 147 <= 0.6 * 33 * 9

    lab.run("ablate", "one", "--apply")
    assert lab.run().paid == (9, 0)  # the trim was tried only on later trials
    kept = len(lab.records("trials"))
    lab.run("gc", "--yes")
    assert len(lab.records("trials")) < kept / 2


@slow
def test_sections_that_cover_for_each_other_are_never_both_trimmed(lab):
    path = project(lab, "KEY", "KEY", "LOCK", "a", good="has KEY && has LOCK")
    before, found = path.read_bytes(), lab.run("ablate", "one", "--json", "--apply").json
    assert having(found, "needed") == ["S2"] and found["trimmed"]["delta"] == -4
    assert not found["trimmed"]["confirmed"] and "--keep" in found["trimmed"]["reason"]
    assert path.read_bytes() == before
    held = lab.run("ablate", "one", "--json", "--keep", "s1").json
    assert held["trimmed"]["confirmed"] and [p["trimmed"] for p in held["sections"]] == [
        True,
        False,
        False,
        True,
    ]

    path.write_text(sections("KEY", "KEY", *"abcde", "LOCK"))  # now they are one group
    found = lab.run("ablate", "one", "--json").json
    assert [part["title"] for part in found["sections"] if not part["trimmed"]] == ["S0", "S1", "S7"]
    assert found["trimmed"]["confirmed"] and "cover" in found["sections"][0]["note"]


@slow
def test_harm_is_trimmed_alone_and_tasks_that_need_nothing_vouch_for_nothing(lab):
    path = project(lab, "KEY", "POISON", "a", good="has KEY && ! has POISON")
    found = lab.run("ablate", "one", "--json", "--apply").json
    assert having(found, "harmful") == ["S1"] and found["sections"][1]["delta"] == -4
    assert "KEY" in path.read_text() and "says a" in path.read_text() and "POISON" not in path.read_text()

    path.write_text(before := sections("a", "b"))
    said = lab.run("ablate", "one", "--apply").out
    assert "cannot vouch" in said and "Nothing was written" in said and path.read_text() == before


@slow
def test_reference_files_under_judges_and_two_definitions(lab):
    path = project(lab, "see used.md and idle.md", "see gone.md", good="has used.md && has KEY")
    lab.define("one", tasks=1, trials=2)
    lab.define("two", tasks=1, trials=2, conditions={"mine": {"skills": ["one"]}})
    lab.define("other", conditions={"a": {"skills": ["one", "other"]}, "baseline": {"skills": ["one"]}})
    for name, words in {"used": "KEY", "idle": "x", "gone": "y", "lent": "z"}.items():
        lab.write(f"fixtures/skills/one/references/{name}.md", words)
    lab.write("fixtures/skills/other/references/notes.md", "See ../../one/references/lent.md")
    lab.panel(a="claude-x")
    done = lab.run("ablate", "one", "--json", "--apply")
    assert done.json["definitions"] == ["one", "two"] and done.paid[0] == done.paid[1]
    assert having(done.json, "needed") == ["S0", "references/used.md"]
    assert done.json["sections"][3]["note"] == "kept: SKILL.md still names it"
    assert sorted(one.name for one in path.parent.glob("references/*")) == ["idle.md", "lent.md", "used.md"]


@slow
@pytest.mark.parametrize("fault", ["exit 1", "echo working; hang"])
def test_missing_data_makes_no_part_needed_and_keeps_it(lab, fault):
    lab.use_clock()
    project(lab, "FRAGILE", "KEY", "a", before=f"has FRAGILE || {{ {fault}; }}")
    found = lab.run("ablate", "one", "--json", code=2).json
    fragile = found["sections"][0]
    assert fragile["verdict"] == "not shown" and not fragile["trimmed"] and "not measured" in fragile["note"]
    assert having(found, "needed") == ["S1"]


@slow
def test_missing_data_confirms_no_trim(lab):
    """The trimmed skill's fresh trials are perfect where they end, but half of them crash."""
    path = project(lab, "FILLER", "KEY", before='has FILLER || [ "$EVAL_TRIAL" -le 4 ] || exit 1')
    before, found = path.read_bytes(), lab.run("ablate", "one", "--json", "--apply", code=2).json
    assert found["trimmed"]["delta"] == 0 and found["trimmed"]["largest_loss"] > 2
    assert not found["trimmed"]["confirmed"] and "unscored" in found["causes"][0]
    assert path.read_bytes() == before


@slow
def test_one_broken_task_among_many_is_no_confirmed_trim(lab):
    good = 'has KEY && { [ "$prompt" != "Do 7." ] || has RARE; }'
    project(lab, "KEY", "RARE", "RARE", good=good, tasks=40)
    trimmed = lab.run("ablate", "one", "--json", "-n", 2).json["trimmed"]
    assert trimmed["interval"][1] > 0 and not trimmed["confirmed"] and "task 7 of one" in trimmed["reason"]


@slow
def test_a_dead_agent_a_refusal_and_an_edit_meanwhile(lab):
    path = project(lab, "a", "KEY")
    leader, terminal = os.openpty()
    os.write(leader, b"n\n")
    with lab.start("ablate", "one", stdin=terminal, stderr=terminal) as asked:
        assert asked.wait() == 2 and "The first step: 12 agent calls" in asked.stdout.read()
    assert not lab.calls()

    lab.hook("probe", "exit 1")
    dead = lab.run("ablate", "one", "--json", code=2)
    assert dead.paid == (0, 0) and "probe" in dead.json["causes"][0] and dead.json["trimmed"] is None

    lab.hook("probe")
    lab.hook("agent", READS % (f"echo more >> {path}", "has KEY"))
    refused = lab.run("ablate", "one", "--apply", code=2)
    assert "changed meanwhile" in refused.err and "needed" in refused.out and "says a" in path.read_text()


@slow
def test_a_skill_in_a_plugin_is_ablated_on_the_plugins_cases(lab):
    plugin(lab)
    lab.write("jars/skills/jar/SKILL.md", sections("a", "KEY").replace("name: one", "name: jar"))
    case(lab, "first", runs=2)
    case(lab, "second", runs=2)
    lab.hook("agent", READS % ("", "has KEY"))
    found = lab.run("ablate", "jars/skills/jar", "--json").json
    assert having(found, "needed") == ["S1"] and found["trimmed"]["confirmed"]


@slow
def test_replay_never_takes_a_cut_skills_traces_for_the_authors(lab):
    path = project(lab, "a", "KEY")
    lab.run("ablate", "one", "--max-calls", 12, code=2)  # the newest trials are those without KEY
    path.write_text(sections("a", "KEY", "b"))
    assert [one["outcome"] for one in lab.run("replay", "--json").json["cases"]] == ["passed"] * 2


@slow
def test_sections_with_one_title_are_told_apart_by_their_lines(lab):
    path = project(lab, "a", "KEY")
    path.write_text(path.read_text().replace("S1", "S0"))
    said = lab.run("ablate", "one").out
    assert re.search(r"S0 \(line 6\) .* not shown\nS0 \(line 10\) .* needed", said)


def test_a_skill_without_sections_or_tasks_gets_the_next_step(lab):
    lab.write("fixtures/skills/one/SKILL.md", FRONT + "```\n# no heading\n```\n")
    assert "eval-harness init fixtures/skills/one --draft" in lab.run("ablate", "one", code=3).err
    lab.define()
    assert "has no sections. Put a heading" in lab.run("ablate", "one", code=3).err
    assert not lab.calls()


@slow
def test_bad_flags_and_files_are_named(lab):
    path = project(lab, "a", "b")
    assert 'Did you mean "one"' in lab.run("ablate", "onr", code=3).err
    assert "Choose from: S0, S1" in lab.run("ablate", "one", "--keep", "Safety", code=3).err
    assert "at least 2 trials" in lab.run("ablate", "one", "--trials", 1, code=3).err
    assert "above 0" in lab.run("ablate", "one", "--max-loss", "nan", code=3).err
    assert "reports no cost" in lab.run("ablate", "one", "--max-cost", 1, code=3).err
    path.write_bytes(path.read_bytes() + b"caf\xe9\n")
    assert "SKILL.md:13: byte 0xe9 is not UTF-8" in lab.run("ablate", "one", code=2).err
    assert not lab.calls()
