"""KgPLM in JAX: knowledge-guided continued pre-training of RoBERTa (He et al. 2020)."""
