"""Files in, a corpus of packed rows with knowledge spans out. Imports no JAX."""
