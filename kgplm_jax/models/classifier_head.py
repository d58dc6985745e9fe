"""How the families' sequence-classification heads differ. This imports no JAX."""

from typing import Literal, NamedTuple


class ClassifierHead(NamedTuple):
    """Pooling, a dense layer with its activation, dropout and the output layer."""

    activation: Literal["tanh", "relu", "gelu"]  # gelu: the LM head's dense layer, GELU and norm
    dropout: float
    input_dropout: bool = False  # the same dropout comes before the dense layer too
    pooling: Literal["cls", "mean"] = "cls"
