"""Continued pre-training as in the KgPLM paper, with its baselines."""
