"""Measurements of speed, memory and learning. Run each as `python -m benchmarks.NAME`."""
