"""What a model call costs at list prices, from the data that ships with genai-prices.

The library takes 90 µs a call. Within one price list and one context tier a price is linear in the
tokens, so the library is asked for each rate once, and a reply costs a few multiplications.
"""

from bisect import bisect_left
from datetime import UTC, datetime
from functools import cache, lru_cache
from typing import TYPE_CHECKING, NamedTuple

from grove_replay.model import SECOND
from grove_replay.traces.text import MAX_NAME
from grove_replay.views.turns import Charge

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo, ModelPrice

# Prices change at a date, or at a time of day in whole minutes.
_MINUTE = 60 * SECOND


class _Rates(NamedTuple):
    """Dollars for a request, and for a token of each kind."""

    request: float
    input: float
    cache_read: float
    cache_write: float
    cache_write_1h: float
    output: float
    reasoning: float


class _Tariff(NamedTuple):
    thresholds: list[int]  # a call that reads more tokens than one of these pays the next rates for all
    rates: list[_Rates]


def load() -> None:
    """Loading takes a fifth of a second, which a caller may want to spend while it waits for something."""
    _model("anthropic", "claude")


def cost(charge: Charge) -> float | None:
    """Dollars, or None if the model has no known price."""
    read = charge.read
    if not read and not charge.output:
        return 0.0
    tariff = _tariff_at(charge.provider, charge.model, charge.time // _MINUTE)
    if not tariff:
        return None
    rates = tariff.rates[bisect_left(tariff.thresholds, read)]
    for_an_hour = min(charge.cache_write_1h, charge.cache_write)
    reasoning = min(charge.reasoning, charge.output)
    return (
        rates.request
        + rates.input * charge.input
        + rates.cache_read * charge.cache_read
        + rates.cache_write * (charge.cache_write - for_an_hour)
        + rates.cache_write_1h * for_an_hour
        + rates.output * (charge.output - reasoning)
        + rates.reasoning * reasoning
    )


_tariffs: dict[int, _Tariff | None] = {}  # by the identity of a price list, which the library keeps alive


@lru_cache(maxsize=256)
def _tariff_at(provider: str, name: str, minute: int) -> _Tariff | None:
    model = _model(provider, name)
    if not model:
        return None
    prices = model.get_prices(datetime.fromtimestamp(minute * 60, UTC))
    if id(prices) not in _tariffs:
        _tariffs[id(prices)] = _tariff(prices)
    return _tariffs[id(prices)]


@cache
def _model(provider: str, name: str) -> "ModelInfo | None":
    from genai_prices import Usage, calc_price

    # A transcript names the CLI's maker, while a gateway can put any provider's model behind it.
    for seller in ("aws" if "anthropic." in name else provider or None, None):
        try:
            return calc_price(Usage(input_tokens=0), name[:MAX_NAME], provider_id=seller).model
        except LookupError:
            continue
    return None


def _tariff(prices: "ModelPrice") -> _Tariff | None:
    from genai_prices.types import TieredPrices

    tiered = [price for price in vars(prices).values() if isinstance(price, TieredPrices)]
    thresholds = sorted({tier.start for price in tiered for tier in price.tiers})
    rates = [_rates(prices, threshold + 1) for threshold in (0, *thresholds)]
    # A model that is listed without a price for text is not thereby free.
    return _Tariff(thresholds, rates) if any(rates[0]) else None


def _rates(prices: "ModelPrice", read: int) -> _Rates:
    """The rates of a call that reads this many tokens. In the library, counts include their parts."""
    from genai_prices import Usage

    def price(input_tokens: int = read, **parts: int) -> float:
        return float(prices.calc_price(Usage(input_tokens=input_tokens, **parts))["total_price"])

    request, plain = price(0), price()
    return _Rates(
        request=request,
        input=(plain - request) / read,
        cache_read=(price(cache_read_tokens=read) - request) / read,
        cache_write=(price(cache_write_tokens=read) - request) / read,
        cache_write_1h=(price(cache_write_tokens=read, cache_write_1h_tokens=read) - request) / read,
        output=(price(output_tokens=read) - plain) / read,
        reasoning=(price(output_tokens=read, output_reasoning_tokens=read) - plain) / read,
    )
