"""Everything that a user calls, timed from a fresh process beside its peer in `transformers`."""
