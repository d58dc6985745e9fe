"""Asks a masked LM for a whole answer, of any length."""
