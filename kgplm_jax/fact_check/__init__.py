"""Finding the words in a sentence that a model takes to be false."""
