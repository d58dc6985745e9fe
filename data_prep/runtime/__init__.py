"""What a build runs on: worker processes, scratch folders and a database."""
