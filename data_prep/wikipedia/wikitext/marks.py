"""Placeholders that the cleaner's early steps put in the text for its later steps.

XML cannot hold their control characters.
"""

FORMULA = "\2"  # Starts a formula. Its text follows if it is one word or number, else REMOVED.
REMOVED = "\6"
# A gap stands where text is missing: `GAP number GAP_END`. The number indexes the page's `causes`.
GAP, GAP_END = "\3", "\4"
GAPS = rf"(?:{GAP}[0-9]++{GAP_END})++"  # The pattern for one or more gaps.
UNKNOWN = "\5"  # What a renderer returns if it cannot know the text. It becomes a gap.
# Starts a line that its author indented. Removed markup may leave a space there, but not this.
INDENT = "\n \t"
