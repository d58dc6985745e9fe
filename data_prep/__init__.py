"""Builds a corpus of packed rows with knowledge spans from text files. Does not import JAX."""
