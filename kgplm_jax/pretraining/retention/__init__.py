"""Keeps what a model knew while it is trained further."""
