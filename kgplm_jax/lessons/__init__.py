"""From documents to a `Lesson`: the statements that `teach` trains on. No JAX is imported."""
