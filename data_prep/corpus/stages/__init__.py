"""The stages of a build after reading: tokenize, count, pack and write."""
