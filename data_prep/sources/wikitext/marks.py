"""Placeholders that the cleaner's early steps put in the text for its later steps."""

FORMULA = "\2"  # Marks a removed formula. XML cannot hold this character.
# Marks an unknown value, such as a current age. It counts as two formulas, so its sentence is cut.
UNKNOWN = FORMULA * 2
# Starts a line that its author indented. Removed markup may leave a space there, but not this.
INDENT = "\n \t"
