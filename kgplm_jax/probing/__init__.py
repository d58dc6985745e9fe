"""Measuring which facts a masked language model knows."""
