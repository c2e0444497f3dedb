// The search and the errors filter, over every session whose spans are in the page.

const filter = { active: false, pattern: null, matches: [], matched: new Set(), counts: new Map(), run: 0 };

/** Resolves to false if a later call has overtaken this one. */
async function applyFilter(query, onlyErrors) {
  const run = ++filter.run;
  const pattern = query ? new RegExp(query.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"), "iu") : null;
  const active = Boolean(pattern || onlyErrors);
  const matches = [];
  for (const session of active ? sessions : []) {
    const spans = turnsOf(session).flatMap((turn) => turn.spans.filter((span) => !onlyErrors || span.failure));
    const details = pattern && (await Promise.all(spans.map(detailsOf)));
    if (run !== filter.run) return false;
    spans.forEach((span, at) => (!pattern || mentions(span, details[at], pattern)) && matches.push(span));
  }
  const counts = new Map();
  for (const { turn } of matches) {
    for (const holder of [turn, turn.session]) counts.set(holder, (counts.get(holder) ?? 0) + 1);
  }
  Object.assign(filter, { active, pattern, matches, matched: new Set(matches), counts });
  return true;
}

/** A text that a reply only repeats from a tool call is found on the call. */
function mentions(span, { passages }, pattern) {
  return (
    [span.title, span.text, span.failure, ...(span.notes ?? [])].some((text) => text && pattern.test(text)) ||
    span.events?.some(([, text]) => pattern.test(text)) ||
    passages.some(([, text, , repeats]) => !repeats && pattern.test(text))
  );
}

function passes(turnOrSession) {
  return !filter.active || filter.counts.has(turnOrSession);
}

/** The match after a span, or before it, going round at the ends. */
function matchFrom(span, direction) {
  const inOrder = direction > 0 ? filter.matches : [...filter.matches].reverse();
  const distance = (other) => other.turn.session.index - span.turn.session.index || other.serial - span.serial;
  return (span && inOrder.find((other) => distance(other) * direction > 0)) ?? inOrder[0];
}
