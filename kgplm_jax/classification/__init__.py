"""Fine-tuning on labelled examples, and labelling new ones."""
