"""Ranking the possible answers of facts (BEAR), and consistency across paraphrases (ParaRel)."""
