"""Loading models that `transformers` saved, and exporting models that it loads."""
