"""Running programs: deadlines, cancellation, temporary folders and the sandbox."""
