"""What a failed model call means, and how to say so to a user. The errors are langchain-core's."""

from contextlib import suppress

from langchain_core import exceptions as errors
from langchain_core.exceptions import ModelError
from langchain_core.messages import BaseMessage

from bulkheads.models.details import attribute, details


class OutOfBudget(ModelError):
    """The request has made all the model calls that it may."""


class OutOfSteps(ModelError):
    """An agent that is not ours has reached a limit that its author set."""


class NoAnswer(ModelError):
    """A graph that is not ours has ended with nothing to say to its user."""


class CutOff(ModelError):
    """The reply ended at the model's length limit."""


class Blocked(ModelError):
    """The author's middleware will not let the request through. Its message is safe to show."""


class Unusable(ModelError):
    """A whole reply that is of no use."""

    advice: str
    """For the model, to help it repair."""


class Empty(Unusable):
    advice = "Your reply was empty. Give your answer."


class BrokenCall(Unusable):
    advice = "A tool call's arguments were not a JSON object, so no call ran. Make them all again."


class CallInText(Unusable):
    advice = "You wrote a tool call as text, so it did not run. Make the call, or answer in words."


class _NoQuota(ModelError):
    pass


_REASONS: dict[type[ModelError], str] = {
    OutOfBudget: "the request's budget of model calls is used up",
    OutOfSteps: "it reached its own limit of steps",
    NoAnswer: "it came to no answer",
    CutOff: "the model's reply was cut off at its length limit",
    Empty: "the model gave no answer",
    BrokenCall: "the model's tool call could not be read",
    CallInText: "the model's tool call could not be read",
    _NoQuota: "the model provider's quota is used up",
    errors.ContextOverflowError: "the request is too long for the model",
    errors.ModelRefusalError: "the model's content filter declined the request",
    errors.IncompleteStreamError: "the model's reply broke off",
    errors.ModelTimeoutError: "the model did not answer in time",
    errors.ModelConnectionError: "the model could not be reached",
    errors.ModelRateLimitError: "the model provider is limiting our requests",
    errors.ModelAPIError: "the model provider is having trouble",
    errors.ModelAuthenticationError: "the model provider did not accept this service's key",
    errors.ModelPermissionDeniedError: "the model provider did not accept this service's key",
}
_BY_STATUS: dict[int | None, type[ModelError]] = {
    401: errors.ModelAuthenticationError,
    402: _NoQuota,
    403: errors.ModelPermissionDeniedError,
    408: errors.ModelAPIError,
    409: errors.ModelAPIError,
    413: errors.ContextOverflowError,
    429: errors.ModelRateLimitError,
}
_NEVER_CONNECTED = ("ConnectError", "ConnectTimeout", "ClientConnectorError", "ConnectionError")
"""The errors of httpx, aiohttp and Ollama's client for a server that took no connection."""
# Each provider words these in its own way, under a status that also means other things.
_NO_QUOTA = r"insufficient_quota|credit balance"
_BY_WORDS: dict[str, type[ModelError]] = {
    r"invalid_prompt|content_filter|content_policy|requires moderation": errors.ModelRefusalError,
    r"API key not valid|API key expired": errors.ModelAuthenticationError,
    r"\bcontext\b(?! canceled| deadline)|context_(length|size|window)|(prompt|input) is too long"
    r"|maximum (number of tokens|model length|prompt length)": errors.ContextOverflowError,
    r"overloaded|server_error|api_error|rate_limit|throttlingException"
    r"|(serviceUnavailable|internalServer|modelStreamError)Exception": errors.ModelAPIError,
}


def kind(error: BaseException) -> type[ModelError]:
    """What the error means, which is not always the class that its client gave it."""
    said = details(error)
    if said.mention(_NO_QUOTA):
        return _NoQuota
    if isinstance(error, errors.IncompleteStreamError) and is_refusal(error.raw_message):
        return errors.ModelRefusalError  # Gemini gives a blocked prompt no ending
    given = next(
        (each for each in _REASONS if isinstance(error, each)), _BY_STATUS.get(said.status)
    )
    if given and given is not errors.ModelPermissionDeniedError:
        return given
    if (said.status or 0) >= 500:
        return errors.ModelAPIError
    by_words = (each for words, each in _BY_WORDS.items() if said.mention(words))
    return next(by_words, given or ModelError)


def name_of(error: BaseException) -> str:
    """Any error's kind, for an operator who may not read its words."""
    named = kind(error) if isinstance(error, ModelError) else ModelError
    return (type(error) if named is ModelError else named).__name__.lstrip("_")[:80]


def reason(error: ModelError) -> str:
    """Say what went wrong, in words that can follow "because" in a reply."""
    if isinstance(error, Blocked):
        return str(error)
    other = "the model's reply could not be read"
    if status := details(error).status:
        other = f"the model provider refused the request (HTTP {status})"
    return _REASONS.get(kind(error), other)


def is_refusal(reply: BaseMessage | None) -> bool:
    if reply is None:
        return False
    in_content = any(block["type"] == "refusal" for block in reply.content_blocks)
    return in_content or bool(reply.additional_kwargs.get("refusal"))


def is_too_long(error: ModelError) -> bool:
    return kind(error) is errors.ContextOverflowError


def is_declined(error: ModelError) -> bool:
    """Whether the model is well, and only this request will not be taken."""
    declined = (errors.ContextOverflowError, errors.ModelRefusalError)
    return isinstance(error, Blocked) or kind(error) in declined


def is_passing(error: BaseException) -> bool:
    """Whether another try may succeed."""
    return isinstance(error, ModelError) and kind(error).is_retryable


def cost_nothing(error: BaseException) -> bool:
    """Whether the provider refused the call or was never reached, and so has billed no tokens."""
    if details(error).status:
        return True
    cause: BaseException | None = error
    while cause and type(cause).__name__ not in _NEVER_CONNECTED:
        cause = cause.__cause__
    return cause is not None


def retry_after(error: BaseException | None) -> float | None:
    """The seconds for which the provider has asked us to wait, if it has."""
    with suppress(AttributeError, KeyError, ValueError):
        return max(0, float(attribute(error, "response").headers["retry-after"]))
    return None


def from_provider(error: Exception) -> ModelError:
    """The class for an error that the provider's integration has left unclassified."""
    names = " ".join(each.__name__ for each in type(error).__mro__)  # of any HTTP library
    if "Timeout" in names:
        return errors.ModelTimeoutError(type(error).__name__)
    if "Connect" in names or "TransportError" in names:
        return errors.ModelConnectionError(type(error).__name__)
    return kind(error)(type(error).__name__)
