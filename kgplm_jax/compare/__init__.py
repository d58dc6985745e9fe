"""Markdown tables of the scores of runs, beside the published figures. Does not import JAX."""
