"""What a preset runs. A job checks its input, and only then loads JAX."""
