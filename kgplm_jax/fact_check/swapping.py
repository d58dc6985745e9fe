"""Makes true and false statements from facts. Does not import JAX."""

import random
import re
from collections import defaultdict
from collections.abc import Iterator

from kgplm_jax.probing.facts import Fact, by_relation


def falsify(facts: list[Fact], seed: int) -> Iterator[tuple[Fact, Fact | None]]:
    """Yields each fact with a false copy, whose object comes from another fact of the relation.

    Objects are drawn by their frequency. Otherwise a rare object would reveal the false copy.
    """
    for relation, members in by_relation(facts).items():
        rng = random.Random(f"{seed} {relation}")
        true: dict[str, set[str]] = defaultdict(set)
        for fact in members:
            true[fact.subject or fact.sentence].update(fact.answers)
        objects = sorted(fact.object for fact in members)
        distinct = set(objects)
        for fact in members:
            other, own = fact.object, true[fact.subject or fact.sentence]
            while other in own and not distinct <= own:
                other = rng.choice(objects)
            yield fact, None if other == fact.object else fact._replace(object=other)


def statement(fact: Fact) -> str:
    # LAMA's templates put a space before the full stop, which no training text does.
    return re.sub(r" \.$", ".", fact.object.join(fact.around_answer()))
