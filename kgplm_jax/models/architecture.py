"""The sizes of a Transformer. This imports no JAX, so a job can check them before JAX loads."""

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
    causal: bool = False  # a token cannot attend to later tokens
    embedding_norm: bool = True
    exact_gelu: bool = True  # False: the tanh approximation

    @property
    def max_length(self) -> int:
        return self.positions - self.first_position

    @property
    def block_weights(self) -> int:
        return 4 * self.width**2 + 2 * self.width * self.inner_width

    def pass_flops(self, length: int, predicted: float = 0.0) -> float:
        """Returns the FLOPs per token of one forward and backward pass, by the usual formula.

        Attention counts in full. `predicted` is the fraction of tokens that reach the LM head.
        """
        block = self.block_weights + 2 * length * self.width
        head = predicted * self.width * (self.width + self.vocabulary)
        return 6 * (self.depth * block + head)
