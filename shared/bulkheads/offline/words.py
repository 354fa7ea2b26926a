"""English, as far as matching needs it: spelling, stems and the words that say little."""

import re
from functools import lru_cache

ID = re.compile(
    r"(?<![\w#$€£.@-])(?:[\w.+-]+@[\w-]+(?:\.[\w-]+)+"  # an email address
    r"|[\w/-]{2,}\.[a-z]{2,4}\b"  # a file
    r"|#\d+\b"
    r"|(?!\d+(?:st|nd|rd|th|am|pm|-[a-z]+)\b|\d+\.\d)#?(?=[\w-]*\d)\w[\w-]+\w)",
    re.ASCII,
)
"""What may name a thing: mostly, three or more characters with a digit among them."""

_SPELLINGS = [
    (re.compile(pattern), plain)
    for pattern, plain in {
        r"\b(?:can'?t|cannot)\b": "can not",
        r"\bwon'?t\b": "will not",
        r"\b(do|does|did|is|was|are|were|has|have|had|would|should|could)n'?t\b": r"\1 not",
        r"\b(what|where|how|who|when|it|that|there)'s\b|\b(what|where|that)s\b": r"\1\2 is",
        r"\bi'?m\b": "i am",
        r"'re\b": " are",
        r"'ve\b": " have",
        r"'d\b": " would",
        r"'ll\b": " will",
        r"'s\b": "",
        r"\bno longer\b": "not",
        r"\bwanna\b": "want to",
        r"\b(?:pls|plz)\b": "please",
        r"\bu\b": "you",
    }.items()
]

_FUNCTION_WORDS = """
    a about actually after again all already also am among an and another any anything are as at
    be because been before being between both but by can check could curious day days did do does
    doing done each either else even ever every exactly far find for from get gets getting give go
    going good got guys had has have having he hello help her here hey hi him his how i idea if in
    into is it its just kindly know last let like long look make many may me might mine more most
    much must my need new no not now of off ok okay on once one only or other our out over own per
    please pull quick really right roughly say see shall she should show so some something
    somewhere still such take takes tell than thank thanks that the their them then there these
    they thing things this those though through time times to today too until up us use very want
    was way ways we week well were what whatever when where whether which while who why will with
    wondering work works would year years yes yet you your
"""
FUNCTION_WORDS = frozenset(_FUNCTION_WORDS.split())

_ENDING = re.compile(r"(?<=...)(?:ation|able|ment|ing|ed|ly|ie|y|e)$")


def plain(text: str) -> str:
    """Lower case, with contractions written out."""
    text = text.lower().replace("’", "'")
    for pattern, spelling in _SPELLINGS:
        text = pattern.sub(spelling, text)
    return text


def words(text: str) -> list[str]:
    """Chinese and Japanese have no spaces, so each pair of their characters counts as a word."""
    found = re.findall(r"(?=([\u3040-\u9fff]{2}))|([^\W_\u3040-\u9fff]+)", plain(text))
    return [pair or word for pair, word in found]


@lru_cache(maxsize=4096)
def stem(word: str) -> str:
    word = re.sub(r"(?<=..[^su])s$", "", word)
    word = _ENDING.sub("", _ENDING.sub("", word))
    return re.sub(r"(?<=..)(?:(?<=(.))\1|i)$", "", word)


def topics(text: str) -> set[str]:
    """The stems of the words that say what a text is about."""
    return {stem(word) for word in words(text) if word not in FUNCTION_WORDS}


def shape(identifier: str) -> str:
    """What ids of one kind share: `#B123` and `b45` have one shape, `1Z999` another."""
    bare = identifier.lstrip("#").lower()
    if "@" in bare:
        return "@"
    if "." in bare:
        return "."
    if re.fullmatch(r"[\d-]+", bare):
        return re.sub(r"\d", "9", bare)
    if "_" in bare:
        return "_"
    return re.sub(r"(?<=[a-z])[\d-].*", "", bare)


def listed_parts(text: str) -> list[str]:
    """The parts between commas, of what follows the last "to" or else of the whole text."""
    return [part.strip() for part in text.rpartition(" to ")[2].rstrip(".!").split(",")]


def look(text: str) -> str:
    """How a text is written: "5 Oak St" looks like "12 Main Street", and "OR" unlike "USA"."""
    names = re.sub(r"[A-Z][a-z]+\.?(?: [A-Z][a-z]+\.?)*", "*", text)
    return re.sub(r"\d", "9", re.sub(r"[A-Z]", "A", re.sub(r"^\d+ ", "9 ", names)))
