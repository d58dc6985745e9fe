"""The `teach` job: from documents to a model that knows them, and a report that shows it."""
