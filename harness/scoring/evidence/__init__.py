"""What a judge reads of a trial. `prompt.judge_evidence` builds it, and only a run that needs it imports that."""
