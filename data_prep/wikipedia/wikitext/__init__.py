"""Turns Wikipedia's markup into plain text with links."""
