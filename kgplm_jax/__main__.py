"""`python -m kgplm_jax` is the `kgplm` command."""

from kgplm_jax import cli

if __name__ == "__main__":
    cli.run()
