"""Files to batches, on the host."""
