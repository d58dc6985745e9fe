"""One module for each family of models. Each defines `FAMILY`, and is found automatically."""
