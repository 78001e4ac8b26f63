"""Moving a run, with the records that it rests on, between machines."""
