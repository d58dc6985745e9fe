"""Derives LAMA-UHN from the full sets, and compares it by relation with the subsets supplied."""

import argparse

from data_prep.common.errors import UserError, exit_on_mistake
from data_prep.facts.fact import by_relation
from data_prep.facts.files import read_facts
from kgplm_jax.probing import uhn


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.lama_uhn", description=__doc__)
    parser.add_argument("data", help="LAMA's folder, with Google_RE_UHN and TREx_UHN")
    with exit_on_mistake():
        facts = read_facts(parser.parse_args().data)
        for name in uhn.SETS:
            if not {name, f"UHN-{name}"} <= facts.sets.keys():
                raise UserError(f"{facts.path} lacks {name} or its UHN folder. Give all of LAMA.")
            compare(name, uhn.derive(facts.sets[name]), facts.sets[f"UHN-{name}"])


def compare(name: str, derived: list, supplied: list) -> None:
    ours, theirs = by_relation(derived), by_relation(supplied)
    relations = sorted({*ours, *theirs})
    differing = [each for each in relations if set(ours[each]) != set(theirs[each])]
    print(
        f"UHN-{name}: {len(derived)} derived, {len(supplied)} supplied; "
        f"{len(relations) - len(differing)} of {len(relations)} relations are identical"
    )
    for relation in differing:
        for side, only in [
            ("derived", set(ours[relation]) - set(theirs[relation])),
            ("supplied", set(theirs[relation]) - set(ours[relation])),
        ]:
            examples = [(fact.subject, fact.object) for fact in sorted(only)[:3]]
            print(f"  {relation}: {len(only)} only {side} {examples or ''}")


if __name__ == "__main__":
    main()
