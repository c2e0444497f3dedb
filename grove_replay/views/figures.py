"""Adds turns up: in all, or by day, project, model, session, agent or tool."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from datetime import date
from functools import lru_cache
from math import ceil, fsum

from msgspec import Struct

from grove_replay.model import SECOND
from grove_replay.views import prices
from grove_replay.views.turns import Call, Charge, Turn, Work

Name = Callable[[str], str]
UNKNOWN = "(unknown)"
# Every time zone's midnight falls on a quarter of an hour.
_QUARTER = 900


class Tokens(Struct):
    input: int
    output: int
    cache_read: int
    cache_creation: int

    def all(self) -> int:
        return self.input + self.output + self.cache_read + self.cache_creation


class Figures(Struct, kw_only=True):
    """A ratio or a duration is None where there is nothing to take it of."""

    key: str
    turns: int
    open_turns: int
    replies: int
    tokens: Tokens
    cache_hit_rate: float | None
    cost: float | None  # of the models that have a price; None if none has
    unpriced_tokens: int
    unpriced_models: list[str]
    sub_agent_token_share: float | None
    sub_agent_cost: float | None
    tool_calls: int
    tool_failures: int
    tool_seconds: float
    tool_seconds_median: float | None
    tool_seconds_p95: float | None


class _Pile(Struct):
    turns: dict[str, bool] = {}  # whether each is open
    charges: list[tuple[Charge, float | None, bool]] = []  # with its cost, and whether a sub-agent made it
    calls: list[Call] = []


def total(turns: Iterable[Turn], name: Name) -> Figures:
    """`name` masks a name. A turn that does not count is left out."""
    piles = _piles(turns, "total")
    return _figures("total", piles["total"], name)


def grouped(turns: Iterable[Turn], by: str, name: Name) -> tuple[list[Figures], Figures]:
    """The rows and their total. Days are in order, and other rows start with the largest."""
    piles, whole = _piles(turns, by), _Pile()
    for pile in piles.values():
        whole.turns |= pile.turns
        whole.charges += pile.charges
        whole.calls += pile.calls
    shown = str if by in ("day", "session") else name
    rows = [
        _figures(shown(key) if key else UNKNOWN, pile, name) for key, pile in piles.items() if key is not None
    ]
    rows.sort(key=lambda row: row.key)
    if by != "day":
        rows.sort(key=lambda row: (row.cost or 0, row.tokens.all(), row.tool_calls), reverse=True)
    return rows, _figures("total", whole, name)


def _piles(turns: Iterable[Turn], by: str) -> defaultdict[str | None, _Pile]:
    """What belongs in no row is under None: a tool has no tokens, and a turn no one model."""
    piles: defaultdict[str | None, _Pile] = defaultdict(_Pile)
    for turn in turns:
        if not turn.counts:
            continue
        own = {"total": by, "day": _day(turn.start), "project": turn.project, "session": turn.session}.get(by)
        keys = {own}
        for work in turn.works:
            for charge in work.charges:
                key = _key(by, own, work, charge)
                piles[key].charges.append((charge, prices.cost(charge), work.is_sub_agent))
                keys.add(key)
            for call in work.calls:
                key = call.tool if by == "tool" else _key(by, own, work, call)
                piles[key].calls.append(call)
                keys.add(key)
        # A turn is on the day that it began, but in the row of every model, agent and tool that it used.
        for key in keys if own is None else (own,):
            piles[key].turns[turn.trace_id] = turn.is_open
    return piles


def _key(by: str, of_turn: str | None, work: Work, item: Charge | Call) -> str | None:
    if by == "day":
        return _day(item.time)
    return item.model if by == "model" else work.agent if by == "agent" else of_turn


def _day(time: int) -> str:
    return _day_of_quarter(time // (_QUARTER * SECOND))


@lru_cache(maxsize=256)
def _day_of_quarter(quarter: int) -> str:
    return date.fromtimestamp(quarter * _QUARTER).isoformat()


def _figures(key: str, pile: _Pile, name: Name) -> Figures:
    charges = [charge for charge, _, _ in pile.charges]
    tokens = _tokens(charges)
    unpriced = [charge for charge, cost, _ in pile.charges if cost is None]
    delegated = [entry for entry in pile.charges if entry[2]]
    durations = sorted([call.duration for call in pile.calls if call.duration is not None])
    return Figures(
        key=key,
        turns=len(pile.turns),
        open_turns=sum(pile.turns.values()),
        replies=len(charges),
        tokens=tokens,
        cache_hit_rate=_ratio(tokens.cache_read, tokens.all() - tokens.output),
        cost=_sum([cost for _, cost, _ in pile.charges]),
        unpriced_tokens=_tokens(unpriced).all(),
        unpriced_models=sorted({name(charge.model) or UNKNOWN for charge in unpriced}),
        sub_agent_token_share=_ratio(_tokens([charge for charge, _, _ in delegated]).all(), tokens.all()),
        sub_agent_cost=_sum([cost for _, cost, _ in delegated]),
        tool_calls=len(pile.calls),
        tool_failures=sum([call.failed for call in pile.calls]),
        tool_seconds=round(sum(durations) / SECOND, 3),
        tool_seconds_median=_percentile(durations, 0.5),
        tool_seconds_p95=_percentile(durations, 0.95),
    )


def _tokens(charges: list[Charge]) -> Tokens:
    return Tokens(
        sum([charge.input for charge in charges]),
        sum([charge.output for charge in charges]),
        sum([charge.cache_read for charge in charges]),
        sum([charge.cache_write for charge in charges]),
    )


def _sum(costs: list[float | None]) -> float | None:
    known = fsum(filter(None, costs))
    return None if not known and None in costs else round(known, 9)


def _ratio(part: int, whole: int) -> float | None:
    return round(part / whole, 4) if whole else None


def _percentile(ordered: list[int], fraction: float) -> float | None:
    """By nearest rank, so it is a duration that some call really had."""
    return round(ordered[ceil(fraction * len(ordered)) - 1] / SECOND, 3) if ordered else None
