"""Finds listed names in text."""
