"""Running a model on many texts, without training it."""
