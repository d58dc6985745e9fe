"""Markdown tables from runs' folders, beside the published figures. No JAX here."""
