"""The interface for notebooks. Its public names are those of `kgplm_jax` itself."""
