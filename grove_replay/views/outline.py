"""Puts spans in reading order. Another program's trace can come in pieces, repeated and with gaps."""

from collections import defaultdict
from collections.abc import Iterable

from msgspec import Struct

from grove_replay.model import FOREVER, Span, Trace
from grove_replay.traces import vocabulary as v


class Node(Struct, gc=False):
    span: Span
    depth: int
    parent: int  # its parent's position in the outline, or -1


def merged(pieces: Iterable[Trace]) -> list[Trace]:
    """One trace for each trace id, with each span once and parents first."""
    groups: defaultdict[str, list[Trace]] = defaultdict(list)
    for piece in pieces:
        groups[piece.trace_id].append(piece)
    traces = []
    for trace_id, group in groups.items():
        spans = {span.span_id: (_with_sound_times(span), piece) for piece in group for span in piece.spans}
        ordered = [node.span for node in outline([span for span, _ in spans.values()])]
        _, top = spans[ordered[0].span_id]
        # A sender can name the session on only some of its spans.
        named = (span.own[v.CONVERSATION_ID] for span in ordered if v.CONVERSATION_ID in span.own)
        traces.append(Trace(trace_id, top.harness, str(next(named, top.session)), ordered))
    return traces


def outline(spans: list[Span]) -> list[Node]:
    """Depth first, siblings by time. A span whose parent is missing, or in a cycle, stands at the top."""
    by_time = sorted(spans, key=lambda span: span.start)
    children: defaultdict[str, list[Span]] = defaultdict(list)
    for span in by_time:
        children[span.parent_id].append(span)
    unplaced = {span.span_id for span in spans}
    orphans = [span for span in by_time if span.parent_id and span.parent_id not in unplaced]
    nodes: list[Node] = []
    for top in (*children[""], *orphans, *by_time):
        stack = [Node(top, 0, -1)] if top.span_id in unplaced else []
        while stack:
            node = stack.pop()
            if node.span.span_id in unplaced:
                unplaced.remove(node.span.span_id)
                below = children.get(node.span.span_id, ())
                stack += [Node(child, node.depth + 1, len(nodes)) for child in reversed(below)]
                nodes.append(node)
    return nodes


def with_ancestors(nodes: list[Node], wanted: Iterable[bool]) -> list[bool]:
    """For each node, whether it is wanted or leads to one that is."""
    kept = list(wanted)
    for position in reversed(range(len(nodes))):
        if kept[position] and nodes[position].parent >= 0:
            kept[nodes[position].parent] = True
    return kept


def _with_sound_times(span: Span) -> Span:
    span.start = min(span.start or span.end, FOREVER)
    span.end = min(max(span.start, span.end), FOREVER)
    return span
