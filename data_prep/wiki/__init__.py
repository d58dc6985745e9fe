"""What is particular to Wikipedia and Wikidata: their dumps, markup and links."""
