"""An end-to-end demo on a small sample of invented facts: `python -m kgplm_jax.demo`."""
