"""What a clause does: ask, wonder about the rules, or tell us to do something.

A write is recognised by the few ways of asking for one, and not by ruling out the many ways of
merely mentioning one. So an unforeseen wording chooses no write.
"""

import re

from bulkheads.matching.words import ID, plain, stem, words

_OPENING = (
    r"(?:(?:hi|hello|hey|ok|okay|yes|so|oh|and|also|plus|but|then|now|just|first|finally|next"
    r"|lastly|actually|please|kindly|thanks|sorry|instead|btw|if so|go ahead and|go ahead) )*"
)
_WISH = r"(?:i|we) (?:\w+ly |just |also |still |now |do )?(?:want|need|wish|would (?:\w+ )?like)"
_LEAD = re.compile(
    rf"{_OPENING}(?:(?:can|could|would|will) (?:you|we) (?:possibly )?|let (?:us |me )?"
    rf"|(?:{_WISH}(?: you| for you)?|(?:i|we) have(?: decided)?|want|need|would like) to )?"
    rf"{_OPENING}(?:help me (?:to )?)?"
)
_QUESTION = (
    r"(?:what|where|when|which|who|why|how|whether|is|are|am|was|were|do|does|did|has|have|can"
    r"|could|may|will|would|should|must|any)\b(?! not\b)"
)
_LOOK = (
    r"(?:show|tell|list|give|find|look|check|explain|get|pull|remind|see|know|read|search|break"
    r"|summari[sz]e|describe|display|view|compare|confirm|fetch|bring|run|rank|add up|total)\b"
)
_ASKS = re.compile(
    rf"{_OPENING}(?:(?:(?:in|for|on|to|from|at|by) )?{_QUESTION}|{_LOOK}|please|let me"
    rf"|{_WISH}(?! (?:it|them)\b)|i (?:am|was) (?:\w+ )?(?:wondering|curious|looking|interested))"
)
_RULES = re.compile(
    r"\b(?:polic(?:y|ies)|rules?|allowed|permitted|possible|eligible|acceptable|in general"
    r"|generally|usually|normally|typically|what (?:happens|would happen|if)|suppose|if (?:i|an?)"
    r"|(?:can|could|may|must|should|am|will|would) i(?! (?:please )?(?:see|get|have|check|view))"
    r"|(?:whether|when|what|how) i can|do i (?:have|need) to|how (?:do|does|to|long|soon)"
    r"|(?:can|do|does|is|are) an?|do you(?! (?:have|know|see)))\b"
)
_REFUSES = re.compile(
    rf"^{_OPENING}(?:do not|never|no need to)\b(?! (?:need|want))"
    r"|\bnot (?:want|need|wish|like|going|trying|asking|ask|mean|ready) (?:you )?to\b"
)
_UNREAL = re.compile(
    r"\b(?:(?:if|when|whether|before|after|unless|can|could|should|may|do) (?:i|we)|suppose"
    r"|imagine|hypothetically|(?:possible|allowed|able|how|tried|meant|going|used) to|might"
    r"|said|says?|told|wrote|reads|asked|mean|translate|example)\b"
)
_WITHDRAWS = re.compile(
    r"\b(?:never ?mind|scratch that|forget (?:it|that)|just kidding|not (?:yet|now)\W*$"
    r"|(?:actually|wait)\W+(?:no\b(?! longer)|do not(?! need| want))|keep it|leave it)"
    r"|^\W*(?:no|nope|stop|no,? thanks?(?: you)?)\W*$|(?<!\bi )\bdo not(?: do (?:it|that))?\W*$"
)
_POINTS = re.compile(
    r"\b(?:it|its|them|that|this)\b(?! (?:take|work|month|year|week|other))"
    r"|\bthe (?!other|rest)\w+ (?:please )?$|^(?:please )?\w+ (?:please )?$"
)
_OBJECTS = {"my", "our", "the", "this", "that", "these", "those", "it", "them", "a", "an", "both"}
_NOT_OBJECTS = {"me", "us", "on", "of", "or", "is", "was", "nothing", "none", "no", "neither"}
_ABOUT = re.compile(
    r"\b(?:polic(?:y|ies)|rules?|status|history|window|fees?|deadline|process|list|or not)\b"
)

DISCLAIMER = re.compile(r"\b(?:not|never|cannot)\b[^.;]*", re.IGNORECASE)


def _spaced(text: str) -> str:
    return " ".join(words(ID.sub(" 0 ", text))) + " "


def asks(text: str) -> bool:
    """Whether it opens as a question or a request does."""
    return bool(_ASKS.match(_spaced(text)))


def is_about_rules(text: str) -> bool:
    return bool(_RULES.search(_spaced(text)))


def refuses(text: str) -> bool:
    return bool(_REFUSES.search(_spaced(text)))


def withdraws(text: str) -> bool:
    return bool(_WITHDRAWS.search(plain(text)))


def is_unreal(text: str) -> bool:
    """Whether a verb that carries this text on is supposed, quoted or negated with it."""
    return refuses(text) or bool(_UNREAL.search(_spaced(text)))


def insists(text: str) -> bool:
    """Whether it is a request by its own words, whatever came before it."""
    return bool(re.match(rf"{_OPENING}(?:please|{_WISH}|(?:can|could) you)\b", _spaced(text)))


def explains(text: str) -> bool:
    """Whether it opens as a reason does."""
    return bool(re.match(r"(?:because|since|too|it|they|i) ", _spaced(text)))


def points_back(text: str) -> bool:
    return bool(_POINTS.search(_spaced(text)))


def object_of(verb: str, text: str) -> list[str] | None:
    """The words after `verb`, an id among them as "0", if the text asks us to do it."""
    spaced, parts = _spaced(text), words(verb)
    if not parts:
        return None
    lead = _LEAD.match(spaced)
    said = spaced[lead.end() if lead else 0 :].split()
    if said[:1] != parts[:1]:
        said = _as_command(spaced, parts[0])
    if not said:
        return None
    rest = said[1:]
    for particle in parts[1:]:  # "send back" may come apart: "send the lamp back"
        if particle not in rest[:8]:
            return None
        rest.remove(particle)
    if (rest and rest[0] in _NOT_OBJECTS) or _ABOUT.search(" ".join(rest[:3])):
        return None
    # With no article, "exchange rates" and "return shipping is free?" would be commands.
    is_bare = not (lead and lead.group()) and not (_OBJECTS | {"0"}) & set(rest[:3])
    return None if is_bare and text.rstrip().endswith("?") else rest


def _as_command(spaced: str, verb: str) -> list[str]:
    """ "I want it cancelled" and "I need a cancellation of it" both say "cancel it"."""
    wish = rf"{_OPENING}(?:{_WISH}|please|(?:can|could) you)(?: to)?(?: have| get| request| start)?"
    done = rf"{wish} ((?:it|(?:my |the |this )?(?:\w+ )?0|(?:my|this) \w+)) (?:to be )?(\w+ed) (.*)"
    if (found := re.match(done, spaced)) and stem(found[2]) == stem(verb):
        return [verb, *found[1].split(), *found[3].split()]
    named = rf"{wish} an? (\w+) (?:of|for|on) (.*)"
    # "An update on it" asks for news.
    if (found := re.match(named, spaced)) and stem(found[1]) == stem(verb) != stem("update"):
        return [verb, *found[2].split()]
    return []
