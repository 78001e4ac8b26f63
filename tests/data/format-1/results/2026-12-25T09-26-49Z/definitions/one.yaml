id: one
conditions:
  with-skill:
    skills:
    - one
    steering:
    - rule.md
  baseline: {}
delta_threshold: 0.5
tasks:
- input: "Do it, caf\xE9."
  criteria: Is good.
  ideal: Perfect.
  expectations:
  - Is done
trials: 1
fixture: start
checks:
- run: echo check >> "$LAB/calls"; grep -q made out.txt
