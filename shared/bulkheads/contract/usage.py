"""What a piece of work cost."""

from pydantic import BaseModel, NonNegativeFloat, NonNegativeInt


class Usage(BaseModel):
    """Model calls and their tokens. Failed calls count too."""

    model_calls: NonNegativeInt = 0
    input_tokens: NonNegativeInt = 0
    cached_tokens: NonNegativeInt = 0
    """The part of `input_tokens` that the provider read from its prompt cache."""
    output_tokens: NonNegativeInt = 0
    money: NonNegativeFloat | None = None
    """In the currency of the configured prices; None where there are none."""
    estimated: bool = False
    """True if the figures are not exact, because a count of tokens or a price is missing."""

    def __add__(self, other: "Usage") -> "Usage":
        priced = [money for money in (self.money, other.money) if money is not None]
        is_partly_priced = bool(priced) and (_lacks_prices(self) or _lacks_prices(other))
        return Usage(
            model_calls=self.model_calls + other.model_calls,
            input_tokens=self.input_tokens + other.input_tokens,
            cached_tokens=self.cached_tokens + other.cached_tokens,
            output_tokens=self.output_tokens + other.output_tokens,
            money=round(sum(priced), 10) if priced else None,
            estimated=self.estimated or other.estimated or is_partly_priced,
        )


def _lacks_prices(usage: Usage) -> bool:
    is_spent = usage.model_calls or usage.input_tokens or usage.output_tokens
    return usage.money is None and bool(is_spent)
