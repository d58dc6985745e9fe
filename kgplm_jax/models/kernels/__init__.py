"""The implementations of attention: plain, and fused for GPUs and TPUs."""
