"""The sizes of a Transformer. This imports no JAX, so a job can check them before JAX loads."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class RotaryScaling:
    """Slows RoPE's turns by `factor`, so that a model reads longer texts than it first learnt on.

    `linear` slows every pair of features. The others slow only those that made few turns in the
    `first_length`, keep those that made many, and blend between.
    """

    kind: Literal["linear", "llama3", "yarn"]
    factor: float
    first_length: int = 0
    few_turns: float = 0.0
    many_turns: float = 0.0
    amplitude: float = 1.0  # of the cosines and the sines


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
    activation: Literal["gelu", "tanh_gelu", "silu"] = "gelu"
    # Which of the two rates above applies to the attention's output. None: it has no dropout.
    attention_out_dropout: Literal["dropout", "attention_dropout"] | None = "dropout"
    qa_dropout: float = 0.0  # on the input of the answer head's last layer
    pre_norm: bool = False  # norms come before attention and the MLP, and after the last block
    gated_mlp: bool = False  # GeGLU or SwiGLU. Its dropout is between the two matrices.
    biases: bool = True  # in the blocks, the norms and the LM head's dense layer
    head_transform: bool = False  # a task's head starts like the LM head: dense, GELU and norm
    rotary_base: float | None = None  # RoPE's θ. None: positions are a learnt embedding.
    local_blocks: tuple[int, ...] = ()  # the blocks with local attention, counted from 0
    window: int = 0  # in those blocks, a token attends to this many on each side
    local_rotary_base: float | None = None  # RoPE's θ in those blocks
    rotary_scaling: RotaryScaling | None = None
    rms_norm: bool = False  # the norms do not subtract the mean
    group: int = 1  # query heads that share one head of keys and values
    own_head_size: int | None = None  # None: the width divided by the heads
    qkv_bias: bool = False  # even without `biases`
    head_norm: bool = False  # each head's queries and keys are normalized
    tied: bool = True  # the word embedding is the output layer too

    @property
    def head_size(self) -> int:
        return self.own_head_size or self.width // self.heads

    @property
    def key_heads(self) -> int:
        return self.heads // self.group

    @property
    def qkv_widths(self) -> tuple[int, int, int]:
        """The features of a token's queries, keys and values."""
        keys = self.key_heads * self.head_size
        return self.group * keys, keys, keys

    @property
    def max_length(self) -> int:
        return self.positions - self.first_position

    @property
    def mlp_in_width(self) -> int:
        """The outputs of the MLP's first matrix: if it is gated, a gate for each inner unit too."""
        return self.inner_width * (2 if self.gated_mlp else 1)

    @property
    def block_weights(self) -> int:
        attention = sum(self.qkv_widths) + self.qkv_widths[0]
        return self.width * (attention + self.mlp_in_width + self.inner_width)

    @property
    def weights(self) -> int:
        """Those of the matrices, which are nearly all."""
        return (2 - self.tied) * self.vocabulary * self.width + self.depth * self.block_weights

    def window_of(self, block: int) -> int | None:
        """Returns how many tokens on each side a token attends to, or None for all."""
        return self.window if block in self.local_blocks else None

    def pass_flops(self, length: int, predicted: float = 0.0) -> float:
        """Returns the FLOPs per token of one forward and backward pass, by the usual formula.

        Attention counts over the whole row or window, even if the row is packed. `predicted` is
        the fraction of tokens that reach the LM head.
        """
        windows = map(self.window_of, range(self.depth))
        keys = sum(length if each is None else min(length, 2 * each + 1) for each in windows)
        head = predicted * self.width * (self.width + self.vocabulary)
        return 6 * (self.depth * self.block_weights + 2 * keys * self.qkv_widths[0] + head)
