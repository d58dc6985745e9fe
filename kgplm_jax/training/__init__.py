"""The training loop and its compiled step, for any task."""
