"""`adapt`: from a folder of documents to a model that fine-tunes better in their domain."""
