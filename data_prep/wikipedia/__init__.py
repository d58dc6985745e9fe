"""Wikipedia dumps, their link graph, and aliases and types from Wikidata."""
