"""Facts: what they are, the files that hold them, and their false answers. No JAX."""
