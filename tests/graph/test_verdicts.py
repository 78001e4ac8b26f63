"""From judges' scores to rows."""

import pytest

from tests.support import PANEL


def test_the_lower_median_the_same_panel_and_the_spread(lab):
    lab.panel(**PANEL, d="glm-x")
    lab.define(trials=2, threshold=3)
    lab.hook("agent", 'say "${skilled:+GOOD} trial$EVAL_TRIAL"; exit')
    lab.hook(
        "judge",
        """
        case $model$prompt in
          claude-x*"GOOD trial"*) echo "SCORE: 2" ;;
          gpt-x*"GOOD trial"*) echo "SCORE: 3" ;;
          *"GOOD trial"*) echo "SCORE: 5" ;;
          claude-x*trial2*) exit 1 ;;
          *) echo "SCORE: 1" ;;
        esac; exit
    """,
    )
    lab.run()
    row = lab.row()
    treatment, baseline = row["task_scores"]
    assert treatment["scores"] == [3, 5]  # in trial 2, a scored only one condition and so counts in neither
    assert treatment["judges"] == baseline["judges"] == [["a", "b", "c", "d"], ["b", "c", "d"]]
    assert treatment["judge_scores"][1] == {"a": 2, "b": 3, "c": 5, "d": 5}
    assert [row[f"with_{name}"] for name in ("score", "stddev", "min", "max")] == [4, 1, 3, 5]
    assert (row["delta"], row["panel"]["families"], row["panel"]["reduced"]) == (3, 4, True)


def test_the_baseline_is_a_role_not_a_position(lab):
    lab.panel(a="claude-x")
    on = {"skills": ["one"]}
    lab.define("one", trials=1, conditions={"baseline": {}, "zz": on})
    lab.define("two", trials=1, conditions={"zz": on, "extra": on, "aa": {}})
    lab.define("alone", trials=1, conditions={"baseline": on})
    lab.define(
        "old",
        trials=1,
        conditions=None,
        skill="one",
        runs={"without_skill": True},
        delta_threshold=None,
        acceptance={"min_delta": 3.5},
    )
    lab.define("empty", tasks=[])
    lab.define("zero", trials=0)
    lab.run(code=1)
    assert {name: (row["status"], row["delta"]) for name, row in lab.rows().items()} == {
        "one": ("PASS", 3),
        "two": ("PASS", 3),
        "alone": ("PASS", None),
        "old": ("FAIL", 3),
        "empty": ("ERROR", None),
        "zero": ("ERROR", None),
    }
    assert len(lab.rows()["two"]["task_scores"]) == 3


def test_gates_are_compared_exactly(lab):
    """In floats, 4.1 - 4.0 is less than 0.1."""
    lab.panel(a="claude-x")
    lab.hook("agent", '[ "$skilled$EVAL_TRIAL" = yes1 ] || skilled=')
    lab.hook("judge", "case $prompt in *GOOD*) ;; *) echo 'SCORE: 4'; exit ;; esac")
    lab.define(trials=10, threshold=4.1, delta_threshold=0.1)
    assert "INCONCLUSIVE" in lab.run("-n", 2).out
    assert lab.row()["noise_floor_hit"] is True
    lab.define(trials=10, threshold=4.101, known_gap="Too hard.")
    assert "known gap" in lab.run().out
    assert (lab.row()["status"], lab.row()["reason"]) == ("FAIL", "avg 4.10 < threshold 4.101")


def test_penalties_usage_contamination_and_models(lab):
    lab.events()
    lab.panel(a="claude-x")
    lab.define(trials=1, threshold=3, log_analysis={"penalties": {"max_tool_calls": 2, "max_retries": 1}})
    lab.hook(
        "agent",
        """
        echo '{"type":"skill_load","skill":"one"}'
        for n in 1 2 3; do echo '{"type":"tool_call","id":"c'$n'","name":"grep","args":{"q":"needle"}}'; done
        [ "$skilled" ] && echo '{"type":"usage","input_tokens":900,"output_tokens":40,"cost_usd":0.25,"model":"new"}'
        [ "$skilled" ] || echo '{"type":"usage","model":"old"}'
    """,
    )
    lab.hook("judge", "case $prompt in *needle*) ;; *) exit 1 ;; esac")
    out = lab.run().out
    row = lab.row()
    assert (row["with_score"], row["without_score"], row["activation_rate"]) == (3, 1, 1)
    assert (row["contaminated"], row["comparable"]) == (True, False)
    assert (row["cost"]["with-skill"]["cost_usd"], row["cost"]["baseline"]["cost_usd"]) == (0.25, None)
    for words in ("contaminated", "not comparable", "940 tokens, $0.25", "tokens and cost unknown"):
        assert words in out

    lab.define(trials=1, log_analysis={"include_in_judge": False})
    lab.hook("judge", "case $prompt in *needle*) exit 1 ;; esac")
    assert lab.run().paid == (0, 2)


def test_without_judges_the_agent_judges_alone(lab):
    lab.configure(judges=None)
    lab.define(trials=1, delta_threshold=0)
    lab.hook("agent", "case $prompt in *CRITERIA*) echo 'SCORE: 4'; exit ;; esac")
    outcome = lab.run()
    assert (outcome.paid, outcome.probes) == ((4, 0), 1)
    assert "degraded panel" in outcome.out
    lab.write(
        "panel.yaml",
        "mode: consensus\njudges:\n  - {tool: judge, model: gpt-1}\n  - {tool: judge, model: gpt-2}",
    )
    assert lab.run("--judge", "panel.yaml").paid == (0, 4)
    assert (lab.row()["judges"], lab.row()["panel"]["families"]) == (["judge/gpt-1", "judge/gpt-2"], 1)
    assert "local is not a judge" in lab.run("--adapter", "local", code=2).out


def test_isolation_and_text(lab):
    secret, prompt = "sk-not-a-real-key-123", "Say $(touch pwned) `id` {model} {{OUTPUT}} é\n" + "x" * 300_000
    lab.panel(a="claude-x")
    lab.write("fixtures/steering/rule.md", "Steer left.")
    lab.write("fixtures/repo.yaml", "files: {AGENTS.md: House rules.}")
    conditions = {"zebra": {"skills": ["one"], "steering": ["rule.md"]}, "baseline": {}}
    lab.define(
        tasks=[{"input": prompt, "criteria": "Mentions quokkas."}],
        trials=1,
        conditions=conditions,
        fixture="repo",
    )
    lab.write("fixtures/skills/one/evals/answers.txt", "quokkas")
    lab.hook(
        "agent",
        """
        { pwd; find . -type f | sort; cat AGENTS.md; } > "$LAB/workspace$skilled"
        printf %s "$prompt" > "$LAB/prompt"
        echo "key $MY_API_KEY" > leak.txt; echo "$MY_API_KEY"
    """,
    )
    lab.hook(
        "judge",
        'ls -A >> "$LAB/judge-folder"; printf %s "$prompt" >> "$LAB/judge-prompt"; echo "$MY_API_KEY"',
    )
    lab.run(env={"MY_API_KEY": secret})
    where, *held = (lab.folder / "workspaceyes").read_text().splitlines()
    skill = "./.agents/skills/one/"
    assert held == [
        skill + "SKILL.md",
        skill + "references/notes.md",
        "./AGENTS.md",
        "House rules.",
        "",
        "Steer left.",
    ]
    assert (lab.folder / "workspace").read_text().splitlines()[1:] == ["./AGENTS.md", "House rules."]
    assert str(lab.root) not in where
    assert "zebra" not in where
    assert (lab.folder / "prompt").read_text() == prompt
    judged = (lab.folder / "judge-prompt").read_text()
    assert "zebra" not in judged
    for words in ("{{OUTPUT}} é", "cut from the middle", "=== leak.txt: added\nkey [redacted MY_API_KEY]"):
        assert words in judged
    assert (lab.folder / "judge-folder").read_text() == ""
    assert not [
        path for path in lab.results.rglob("*") if path.is_file() and secret.encode() in path.read_bytes()
    ]
    assert list((lab.folder / "tmp").iterdir()) == []


@pytest.mark.parametrize(("plain", "effect", "status"), [(2, "helps", "PASS"), (5, "inconclusive", "FAIL")])
def test_require_effect(lab, plain, effect, status):
    lab.panel(a="claude-x")
    lab.define(delta_threshold=0)
    lab.hook("judge", f"case $prompt in *plain*) echo 'SCORE: {plain}'; exit ;; esac")
    assert f"effect {effect}" in lab.run().out
    low, high = lab.row()["delta_interval"]
    assert low < 5 - plain < high
    lab.configure(require_effect=True)
    assert lab.run(code=None).paid == (0, 0)
    assert (lab.row()["effect"], lab.row()["status"]) == (effect, status)


@pytest.mark.parametrize(("plain", "status"), [(4, "ERROR"), (5, "FAIL")])
def test_require_effect_never_fails_a_skill_for_a_missing_score(lab, plain, status):
    """Against 4, 4, 4, a fourth 4 shows an effect, though a 1 would spread the scores too far."""
    lab.define(trials=4, delta_threshold=0)
    lab.panel(a="claude-x")
    lab.configure(require_effect=True)
    lab.hook("judge", f"case $prompt in *GOOD*) ;; *) echo SCORE: {plain}; exit ;; esac")
    lab.hook("agent", '[ -z "$skilled" ] && [ $EVAL_TRIAL = 4 ] && exit 1')
    lab.run(code=None)
    assert (lab.row()["status"], lab.row()["unscored"]) == (status, 1)
    lab.hook("agent")
    lab.run(code=0 if status == "ERROR" else 1)


def test_a_small_delta_is_not_given_as_the_cause_of_a_failure(lab):
    lab.panel(a="claude-x")
    lab.define(trials=1)
    lab.hook("agent", 'say "plain answer"; exit')
    printed = lab.run(code=1).out
    assert lab.row()["noise_floor_hit"] and "small delta" not in printed
