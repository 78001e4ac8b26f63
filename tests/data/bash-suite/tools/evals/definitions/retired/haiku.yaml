id: haiku
# RETIRED 2025-02-01: its skill is gone
name: haiku
skill: haiku
mode: multi-turn
turns:
  - Write one about frost.
