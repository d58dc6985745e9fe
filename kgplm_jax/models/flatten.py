"""Converts a tree of arrays to and from a dict with keys like `encoder.blocks.0.qkv.kernel`.

Checkpoints and exports are keyed by these names, not by any library's tree classes.
"""

import re
from typing import Any, TypeVar

import jax

Tree = TypeVar("Tree")


def to_dict(tree: Any) -> dict[str, Any]:
    return {
        jax.tree_util.keystr(path, simple=True, separator=".").removesuffix(".value"): leaf
        for path, leaf in jax.tree.leaves_with_path(tree)
    }


def from_dict(like: Tree, arrays: dict[str, Any]) -> Tree:
    """Returns a tree with the structure of `like` and the values of `arrays`."""
    return jax.tree.unflatten(jax.tree.structure(like), [arrays[name] for name in to_dict(like)])


def matching(tree: Any, pattern: str) -> dict[str, Any]:
    """Returns the arrays in whose name the regular expression is found."""
    return {name: array for name, array in to_dict(tree).items() if re.search(pattern, name)}


def update(tree: Tree, changed: Any) -> Tree:
    """Returns `tree` with the arrays of `changed`: a similar tree, or a dict of some names."""
    return from_dict(tree, to_dict(tree) | to_dict(changed))
