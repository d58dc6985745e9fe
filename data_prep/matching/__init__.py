"""Finding the names of a list in text."""
