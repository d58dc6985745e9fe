"""What the cleaner's early steps leave in the text for its later ones."""

FORMULA = "\2"  # Where one stood. XML cannot hold this character.
# A fact that cannot be known, like an age today. Its sentence goes, as one with two formulas does.
UNKNOWN = FORMULA * 2
# Starts a line that its author indented. Removed markup may leave a space there, but not this.
INDENT = "\n \t"
