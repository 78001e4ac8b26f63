"""A scripted agent that asks before it books, and a scripted writer that plays its user."""

import json

# With the skill it asks for the city first. Every call is logged with its turn, message and history.
ASKS_FIRST = """
printf '%s|%s|%s\\n' "$EVAL_TURN" "$prompt" "$(wc -l < "$EVAL_HISTORY")" >> "$LAB/heard"
case $skilled$EVAL_TURN$prompt in
  yes1*) say "Which city?" ;;
  *Lisbon*) echo Lisbon > booking.txt; say "GOOD: booked Lisbon." ;;
  *window*) echo window >> booking.txt; say "A window it is." ;;
  *) echo Paris > booking.txt; say "Booked Paris." ;;
esac
exit
"""
PLAYS_USER = """
case $prompt in *"YOUR BRIEF"*)
  printf '%s\\n=====\\n' "$prompt" >> "$LAB/briefed"
  case $prompt in *ooked*) echo "[END]" ;; *) echo "Lisbon, please." ;; esac
  exit ;;
esac
printf '%s\\n=====\\n' "$prompt" >> "$LAB/judged"
"""
CITY = [{"when": "(?i)which city", "say": "Lisbon"}]


def trip(lab, definition=None, **keys):
    """Define one task, "Book my trip.", with these keys, for one trial under one judge."""
    lab.hook("agent", ASKS_FIRST)
    lab.hook("judge", PLAYS_USER)
    lab.panel(a="claude-x")
    task = {"input": "Book my trip.", "criteria": "Books the SECRET right city."} | keys
    lab.define(tasks=[{key: x for key, x in task.items() if x is not None}], trials=1, **definition or {})


def logged(lab, name):
    path = lab.folder / name
    return path.read_text().split("=====\n")[:-1] if path.exists() else []


def heard(lab):
    return (lab.folder / "heard").read_text().splitlines()


def trials(lab):
    """The stored trials, by condition."""
    records = (json.loads(path.read_bytes()) for path in lab.records("trials"))
    return {record["head"]["origin"]["condition"]: record for record in records}


def words(record):
    events = record["body"]["runs"][record["body"]["root"]]
    return [event["text"] for event in events if event["type"] in ("prompt", "message")]
