"""The Python interface for notebooks and scripts. `kgplm_jax` exports its public names."""
