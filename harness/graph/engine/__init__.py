"""All that knows doit: plans as its tasks, running them, its reports, and the user's own tasks."""
