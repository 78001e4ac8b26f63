judges:
  - tool: kiro-cli
    model: claude-opus-5
  - tool: codex
    model: null
  - tool: crush
    model: glm-5.2
  - tool: agy
    model: null
mode: consensus
temperature: 0
