"""GPT's pre-training and its zero-shot evaluation."""
