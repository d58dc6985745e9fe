"""The kinds of input that a corpus can be built from."""
