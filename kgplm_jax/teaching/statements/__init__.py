"""Turns documents into short statements that stand alone, each in several wordings."""
