"""Short passages of a corpus, as text with spans, and training rows made from them."""
