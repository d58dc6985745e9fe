"""The whole KgPLM step, timed beside two PyTorch versions of it."""
