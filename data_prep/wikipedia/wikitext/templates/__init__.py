"""Turns templates into the words that a reader sees."""
