"""Decides which names are too common or too short to match."""

import functools

import stopwordsiso

# English function words only. The lists made for search also hold `computer`, `fire` and `world`.
_ENGLISH = """
    a about above across after again against all almost along already also although always am
    among an and another any anyone anything are around as at be because been before behind being
    below beside between beyond both but by can cannot could did do does doing done down during
    each either else enough even ever every everyone everything few for from further had has have
    having he her here hers herself him himself his how however i if in into is it its itself just
    least less many may me might mine more most much must my myself neither never next no nobody
    none nor not nothing now of off often on once one only onto or other others our ours ourselves
    out over own per perhaps quite rather same several shall she should since so some someone
    something sometimes still such than that the their theirs them themselves then there therefore
    these they this those though through thus to together too toward towards under unless until up
    upon us very via was we well were what whatever when where whether which while who whoever
    whom whose why will with within without would yes yet you your yours yourself
"""
_LISTED_AS = {"nb": "no", "nn": "no"}


@functools.cache
def stop_words(language: str) -> frozenset[str]:
    """Returns the stop words in lower and title case only, so `US` and `WHO` can be names."""
    code = language.lower().partition("-")[0]
    words = _ENGLISH.split() if code == "en" else stopwordsiso.stopwords(_LISTED_AS.get(code, code))
    return frozenset(form for word in words for form in (word, word.title()))


def is_matchable(name: str, language: str) -> bool:
    """Returns False for a stop word, a single character or only punctuation."""
    return len(name) > 1 and name not in stop_words(language) and any(map(str.isalnum, name))
