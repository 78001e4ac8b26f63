"""The names of the commands, with a line on each."""

COMMANDS = {
    "run": "bring definitions up to date and print their verdicts (the default)",
    "list": "what is current, what is stale and why, and what a run would cost",
    "info": "why one task of the graph would run",
    "replay": "score the stored traces with today's checks, for free",
    "ingest": "take in traces that were recorded elsewhere",
    "explain": "why one definition fails",
    "compare": "regressions between two runs",
    "staleness": "which rows of a run still describe the tree",
    "report": "write report.html for a run",
    "agreement": "how far the judges agree",
    "collisions": "which skill takes another's prompts",
    "lint": "static checks of skills and definitions",
    "export": "pack a run with its trials and judgments",
    "import": "unpack such a bundle",
    "deferred": "the runs that SKIP rows still owe",
    "retire": "move a definition to retired/",
    "gc": "free the space of results that nothing needs",
    "init": "set a repository up, or draft definitions for a skill",
    "doctor": "which agents are installed, and which answer",
}
GUARDED = ("clean", "forget", "ignore", "reset-dep")  # doit's own, which must neither spend nor delete
