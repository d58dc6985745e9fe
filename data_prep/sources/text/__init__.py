"""The user's own documents, and lists of names to mark in them."""
