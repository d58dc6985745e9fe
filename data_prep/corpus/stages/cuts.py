"""The places where an article that is longer than a row is best cut.

A wrong guess here only moves a cut, so a fast pattern serves. The paper's corpora depend on it.
"""

import re

SENTENCE_END = re.compile(
    r"""
    [.!?…。！？।\n] (?:
        (?<=[.!?…]) (?=["'”’»)\]]*+ [ \t]++ [^\sa-z])
        (?<!\b[A-Z]\.) (?<!\.[a-z]\.) (?<!\b[cv]\.) (?<!\b(?:Mr|Ms|Dr|St|Mt|No|vs|al|ca|cf)\.)
        (?<!\b(?:Mrs|Gen|Col|Rev|Fig|Sen|Gov)\.) (?<!\b(?:Prof|Capt)\.) ["'”’»)\]]*
        | (?<=[。！？।]) [”」』]*
        | (?<=\n) (?<!\n\n) \n*+ (?![a-z])
        | (?<=[.!?]\n) \n*
    )
    """,
    re.VERBOSE,
)
