"""Joining the words of a message that were streamed with the message as it turned out."""


def rest_of(text: str, sent: str) -> str:
    """What must follow the streamed words of a message, so that all of `text` has been sent.

    It goes on from where the stream stopped, and leaves out the paragraphs that came earlier.
    """
    if text.startswith(sent):
        return text[len(sent) :]
    paragraphs = sent.rstrip().split("\n\n")
    for n in range(len(paragraphs)):
        before, found, after = f"\n\n{text}".partition("\n\n".join(["", *paragraphs[n:]]))
        if found:
            rest, *later = after.removeprefix(sent[len(sent.rstrip()) :]).split("\n\n")
            earlier = filter(None, before.split("\n\n"))
            return rest + _unsent_paragraphs([*later, *earlier], paragraphs[:n])
    return _unsent_paragraphs(text.split("\n\n") if text else [], paragraphs)


def with_streamed(text: str, sent: str) -> str:
    """The message, with any streamed words that it lacks, such as those before a tool call."""
    is_complete = all(each.strip() in text for each in sent.split("\n\n"))
    return text if is_complete else sent + rest_of(text, sent)


def _unsent_paragraphs(paragraphs: list[str], sent: list[str]) -> str:
    known = {each.strip() for each in sent}
    return "".join(f"\n\n{each}" for each in paragraphs if each.strip() not in known)
