"""Tests a device offline: whether it computes correctly, and how fast it trains."""
