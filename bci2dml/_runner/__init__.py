"""Progress, resuming and parallel work, for any experiment."""
