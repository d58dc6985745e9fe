"""Measures what a model learns from documents."""
