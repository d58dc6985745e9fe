"""Reads files as Documents, and marks their spans. It knows no tokenizer."""
