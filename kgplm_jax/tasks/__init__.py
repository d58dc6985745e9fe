"""Objectives. Each turns a batch into examples, and a model and examples into losses."""
