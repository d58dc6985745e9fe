"""Estimates a run's memory and time by compiling its step. The devices need not be available."""
