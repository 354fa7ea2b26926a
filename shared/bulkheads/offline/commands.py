"""Whether a clause tells us to do something.

A write is recognised by the few ways of asking for one, and not by ruling out the many ways of
merely mentioning one. So an unforeseen wording chooses no write.
"""

import re
from collections.abc import Collection

from bulkheads.offline.mood import OPENING, WISH, spaced
from bulkheads.offline.words import ID, plain, stem

_LEAD = re.compile(
    rf"{OPENING}(?:(?P<question>(?:can|could|would|will) (?:you|we) (?:possibly )?)|let us "
    rf"|(?:can|could|may) i please |(?:{WISH}(?: you| for you)?|(?:i|we) have(?: decided)?"
    rf"|i am (?:writing|calling|looking)|want|need|would like) to )?{OPENING}(?:help me (?:to )?)?"
)
_NEGATION = re.compile(
    rf"^{OPENING}(?:no |wait )*(?:do not|never|no need to)\b(?! need| want)"
    r"|\b(?:not|never) (?:want|need|wish|like|going|trying|ask\w*|ready) (?:you )?to\b"
)
_WITHDRAWS = re.compile(
    r"\b(?:never ?mind|scratch that|(?:forget|ignore) (?:it|that)|kidding|not (?:yet|now)\W*$"
    r"|(?:actually|wait)\W+(?:no\b|do not(?! need| want))|(?:keep|leave) it|hypothetic"
    r"|second thought|is that (?:\w+ )?(?:possible|allowed)|what would (?:that|happen))"
    r"|^\W*(?:no|nope|stop|no,? (?:thanks|thank you|wait))\W*$|^\W*do not(?: do (?:it|that))?\W*$"
)
_OBJECTS = {"0", "my", "our", "the", "this", "that", "these", "those", "it", "them", "both"}
_NOT_AN_OBJECT = re.compile(
    r"(?:me|us|on|of|or|nothing|none|no|neither) "
    r"|(?:(?!0 |it |them )\w+ ){0,2}(?:polic(?:y|ies)|rules?|status|history|window|fees?|list"
    r"|deadline|process|details|total)\b"
    r"|(?:(?!0 |it |them |that |which |what |i )\w+ ){0,3}(?:is|are|was|were|does|did|has) "
    r"|.*\b(?:if i|or not|or should|would (?:be|mean|cost)|is (?:what|not what))\b"
)


def object_of(verb: str, text: str) -> list[str] | None:
    """The words after `verb`, an id among them as "0", if the text asks us to do it."""
    parts, said = spaced(verb).split(), spaced(text)
    if not parts or stem(parts[0]) not in said:
        return None
    lead = _LEAD.match(said)
    if not lead or text.lstrip().startswith(tuple("\"“'‘>`")):
        return None
    first, *rest = said[lead.end() :].split() or [""]
    if first != parts[0]:
        rest = _object_of_wish(said, parts[0])
        if not rest:
            return None
    elif re.match(rf"\W*{re.escape(first)}\s*[:,]", plain(text)):
        return None  # "Update: it came"
    for particle in parts[1:]:  # "call off" may come apart: "call the trip off"
        if particle not in rest[:8]:
            return None
        rest.remove(particle)
    if _NOT_AN_OBJECT.match(" ".join([*rest, ""])):
        return None
    if first == parts[0] and not lead.group() and text.rstrip().endswith("?"):
        return None
    # "Can you cancel bookings that have begun?" is about none in particular.
    is_general = not _OBJECTS & set(rest[:1]) and not {"0", "me", "please"} & set(said.split())
    return None if lead["question"] and is_general else rest


def _object_of_wish(said: str, verb: str) -> list[str]:
    """Both "I want it cancelled" and "I need a cancellation of it" say "cancel it"."""
    wish = rf"{OPENING}(?:{WISH}|please|(?:can|could) you)(?: to)?(?: have| get| request| start)?"
    done = rf"{wish} ((?:it|(?:my |the |this )?(?:\w+ )?0|(?:my|this) \w+)) (?:to be )?(\w+ed) (.*)"
    found = re.match(done, said)
    if found and stem(found[2]) == stem(verb) and not re.search(r"check|see", found[1]):
        return [*found[1].split(), *found[3].split()]
    found = re.match(rf"{wish} an? (\w+) (?:of|for|on) (.*)", said)
    # "An update on it" asks for news.
    if found and stem(found[1]) == stem(verb) != stem("update"):
        return found[2].split()
    return []


def insists(text: str) -> bool:
    """Whether it is a request by its own words, whatever came before it."""
    return bool(re.match(rf"{OPENING}(?:please|{WISH}|(?:can|could) you)\b", spaced(text)))


def refuses(text: str, verbs: Collection[str]) -> bool:
    """Whether it says not to do one of these."""
    found = _NEGATION.search(spaced(text))
    after = spaced(text)[found.end() :].split()[:3] if found else []
    return any(verb.lower().partition(" ")[0] in after for verb in verbs)


def withdraws(text: str) -> bool:
    return bool(_WITHDRAWS.search(plain(text)))


def takes_back(command: str, text: str, verbs: Collection[str]) -> bool:
    """Whether the text undoes the command before it. "Don't cancel B" leaves "cancel A" alone."""
    if set(ID.findall(text)) - set(ID.findall(command)):
        return False
    used = [verb for verb in verbs if object_of(verb, command) is not None]
    return withdraws(text) or refuses(text, used)
