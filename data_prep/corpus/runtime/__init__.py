"""The infrastructure of a build: worker processes, scratch folders and a database."""
