"""The corpus builder beside WikiExtractor. docs/corpus.md has the command and the figures."""
