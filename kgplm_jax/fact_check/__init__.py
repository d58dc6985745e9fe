"""Finding the words in a sentence that a model considers false."""
