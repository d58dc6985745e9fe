"""The sizes of a Transformer. No JAX here: a job checks them before JAX loads."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Architecture:
    """Defaults are roberta-base's."""

    vocabulary: int = 50265
    width: int = 768
    depth: int = 12
    heads: int = 12
    inner_width: int = 3072
    positions: int = 514
    first_position: int = 2
    token_types: int = 1
    norm_epsilon: float = 1e-5
    dropout: float = 0.1
    attention_dropout: float = 0.1

    @property
    def max_length(self) -> int:
        return self.positions - self.first_position
