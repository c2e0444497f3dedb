// One turn's spans on a time axis. Only the rows in sight exist.

const ROW_HEIGHT = 24;
const SPARE_ROWS = 12;
const MAX_INDENT = 14;
// In a longer turn the sub-agents start folded, so that those that ran together stand together.
const FOLD_ABOVE = 60;
const MAX_LANES = 30;
const TICK_WIDTH = 52;
const TICK_STEPS = [
  ...[1, 2, 5, 10, 20, 50, 100, 200, 500],
  ...[1, 2, 5, 10, 15, 30].map((seconds) => seconds * 1000),
  ...[1, 2, 5, 10, 15, 30, 60, 120, 360, 720].map((minutes) => minutes * 60000),
];

const waterfall = { turn: null, rows: [], drawn: new Map(), from: 0, to: 1, zoomed: false };

function openTurn(turn) {
  waterfall.turn = turn;
  if (!turn.opened) for (const agent of turn.agents) agent.folded = turn.spans.length > FOLD_ABOVE && agent.depth > 0;
  turn.opened = true;
  byId("spans").scrollTop = 0;
  zoom();
}

/** With no arguments, to the whole turn. */
function zoom(from, to) {
  const zoomed = from !== undefined;
  Object.assign(waterfall, { zoomed, from: from ?? 0, to: Math.max(to ?? waterfall.turn.length, (from ?? 0) + 1) });
  drawHeading();
  drawLanes();
  drawRuler();
  listRows();
}

function zoomTo(span) {
  const margin = (span.end - span.start) * 0.03 || 1000;
  zoom(Math.max(span.start - margin, 0), span.end + margin);
}

function fraction(time) {
  return (time - waterfall.from) / (waterfall.to - waterfall.from);
}

function drawHeading() {
  const { turn } = waterfall;
  const { session, spans } = turn;
  const about = [session.project, session.harness, session.shortId, moment(turn.start), counted(spans.length, "span")];
  fill(
    byId("heading"),
    el("h1.clip", el("span.quiet", turn.number ? `Turn ${turn.number} ` : "Not counted "), spans[0].text || spans[0].title),
    el(
      "div.line",
      el("span.quiet.clip", about.filter(Boolean).join(" · ")),
      waterfall.zoomed && button("button", () => zoom(), "Whole turn"),
      turn.agents.length > 0 && button("button", foldAgents, "Fold or unfold agents"),
    ),
  );
}

function bar(span, ...children) {
  const [left, right] = [fraction(span.start), fraction(span.end)];
  if (right < 0 || left > 1) return null;
  const shape = span.end > span.start ? "bar" : "point";
  const element = el(`span.${shape}.${span.kind}.c${span.agent?.colour ?? 0}${span.failure ? ".failed" : ""}`, ...children);
  element.style.left = along(Math.max(left, 0));
  if (shape === "bar") element.style.width = along(Math.min(right, 1) - Math.max(left, 0));
  return element;
}

/** Each sub-agent in the first lane that is free, so that work done at the same time is stacked. */
function drawLanes() {
  const agents = [...waterfall.turn.agents].sort((one, other) => one.start - other.start);
  byId("lanes").hidden = !agents.length;
  const busyUntil = [];
  const lanes = agents.map((agent) => {
    const free = busyUntil.findIndex((end) => end <= agent.start);
    const lane = free < 0 ? busyUntil.length : free;
    busyUntil[lane] = agent.end;
    return lane % MAX_LANES;
  });
  const count = Math.min(busyUntil.length, MAX_LANES);
  const height = Math.max(Math.min(Math.floor(120 / count), 20), 4);
  const bars = agents.map((agent, at) => {
    const words = `${agent.title.replace(/^agent /, "")}: ${agent.text ?? ""}`;
    const hasRoom = height >= 16 && fraction(agent.end) - fraction(agent.start) > 0.15;
    const element = bar(agent, hasRoom && words);
    return element && having(styled(element, { top: `${lanes[at] * height}px`, height: `${height - 2}px` }), { title: words, onclick: () => go(agent) });
  });
  const together = mostAtOnce(agents);
  fill(
    byId("lanes"),
    el("div.quiet", counted(agents.length, "sub-agent"), together > 1 && `, up to ${together} at once`),
    styled(el("div.track", bars), { height: `${count * height}px` }),
  );
}

/** An agent and the one that it is waiting for count as one. */
function mostAtOnce(agents) {
  const changes = agents.flatMap((agent) => [[agent.start, 1, agent], [agent.end, -1, agent]]);
  changes.sort((one, other) => one[0] - other[0] || one[1] - other[1]);
  const working = new Map();
  let [count, most] = [0, 0];
  for (const [, change, agent] of changes) {
    const caller = agent.above?.agent;
    const before = working.get(caller) ?? 0;
    working.set(caller, before + change);
    if (!caller || Math.min(before, before + change) > 0) count += change;
    most = Math.max(most, count);
  }
  return most;
}

function drawRuler() {
  const axis = having(el("div.track.axis"), { title: "Drag to zoom", onpointerdown: dragToZoom });
  fill(byId("ruler"), el("span", "Span"), axis, ["Time", "Tokens", "Cost"].map((name) => el(`span.figure.${name.toLowerCase()}`, name)));
  const { from, to } = waterfall;
  const least = ((to - from) * TICK_WIDTH) / Math.max(axis.clientWidth, TICK_WIDTH);
  const step = TICK_STEPS.find((size) => size >= least) ?? Math.ceil(least / DAY) * DAY;
  const first = Math.ceil(from / step) * step;
  for (let time = first; time < to - least * 0.6; time += step) {
    axis.append(styled(el("span.tick", offset(time)), { left: along(fraction(time)) }));
  }
  // The rows draw the same ticks as their background.
  byId("rows").style.setProperty("--tick-start", `${fraction(first) * axis.clientWidth}px`);
  byId("rows").style.setProperty("--tick-step", along(step / (to - from)));
}

function dragToZoom(down) {
  const axis = down.currentTarget;
  const box = axis.getBoundingClientRect();
  const at = (event) => Math.min(Math.max((event.clientX - box.left) / box.width, 0), 1);
  const range = (event) => [at(down), at(event)].sort((one, other) => one - other);
  const brush = axis.appendChild(el("span.brush"));
  axis.setPointerCapture(down.pointerId);
  axis.onpointermove = (event) => {
    const [left, right] = range(event);
    styled(brush, { left: along(left), width: along(right - left) });
  };
  axis.onpointerup = (event) => {
    if (Math.abs(event.clientX - down.clientX) < 4) drawRuler();
    else zoom(...range(event).map((part) => waterfall.from + part * (waterfall.to - waterfall.from)));
  };
}

/** Under a filter: the matches and the way to each. Otherwise: all that is not folded away. */
function listRows() {
  const { spans } = waterfall.turn;
  if (filter.active) {
    const kept = new Set();
    for (const span of spans.filter((each) => filter.matched.has(each) || each === place.span)) {
      for (let link = span; link && !kept.has(link); link = link.above) kept.add(link);
    }
    waterfall.rows = spans.filter((span) => kept.has(span));
  } else {
    let foldedAt = Infinity;
    waterfall.rows = spans.filter((span) => {
      if (span.depth > foldedAt) return false;
      foldedAt = span.folded ? span.depth : Infinity;
      return true;
    });
  }
  waterfall.drawn.clear();
  styled(fill(byId("rows")), { height: `${waterfall.rows.length * ROW_HEIGHT}px` });
  drawRows();
}

function drawRows() {
  const { scrollTop, clientHeight } = byId("spans");
  const { rows, drawn } = waterfall;
  const first = Math.max(Math.floor(scrollTop / ROW_HEIGHT) - SPARE_ROWS, 0);
  const end = Math.min(Math.ceil((scrollTop + clientHeight) / ROW_HEIGHT) + SPARE_ROWS, rows.length);
  drawWindow(byId("rows"), drawn, first, end, (at) => row(rows[at], at));
  for (const [at, element] of drawn) element.ariaSelected = String(rows[at] === place.span);
}

function row(span, at) {
  const foldable = span.hasChildren && !filter.active;
  const name = el(
    "div.name",
    having(el("span.fold", foldable && (span.folded ? "▸" : "▾")), { onclick: () => foldable && fold(span, !span.folded) }),
    el(`span.title.${span.kind}.c${span.agent?.colour ?? 0}`, span.kind === "turn" ? "turn" : marked(span.title)),
    el("span.clip", marked(span.text)),
    badges(span),
  );
  name.style.paddingLeft = `${Math.min(span.depth, MAX_INDENT) * 12}px`;
  const events = (span.events ?? []).filter(([time]) => Math.abs(fraction(time) - 0.5) <= 0.5);
  const tokens = (span.read ?? 0) + (span.written ?? 0);
  const element = el(
    `div.row.columns${filter.active && !filter.matched.has(span) ? ".context" : ""}`,
    name,
    el("div.track", bar(span), events.map(([time, title]) => having(styled(el("span.event"), { left: along(fraction(time)) }), { title }))),
    el("span.figure.time", span.end > span.start && duration(span.end - span.start)),
    el("span.figure.tokens", tokens > 0 && compact(tokens)),
    el("span.figure.cost", tokens > 0 && dollars(span.cost, span.unpriced)),
  );
  element.setAttribute("role", "treeitem");
  element.style.top = `${at * ROW_HEIGHT}px`;
  return having(element, {
    id: `row-${span.serial}`,
    ariaLevel: String(span.depth + 1),
    ariaExpanded: foldable ? String(!span.folded) : null,
    onclick: () => go(span),
    ondblclick: () => zoomTo(span),
  });
}

function fold(span, folded) {
  span.folded = folded;
  listRows();
}

function foldAgents() {
  const agents = waterfall.turn.agents.filter((agent) => agent.depth > 0);
  const folded = agents.some((agent) => !agent.folded);
  for (const agent of agents) agent.folded = folded;
  listRows();
  go([...ancestors(place.span)].findLast((span) => span.folded) ?? place.span);
}

/** Unfolds and scrolls as far as it takes to bring a span into sight. */
function reveal(span) {
  if (!waterfall.rows.includes(span)) {
    for (const above of ancestors(span)) above.folded = false;
    listRows();
  }
  const list = byId("spans");
  const top = waterfall.rows.indexOf(span) * ROW_HEIGHT;
  const room = list.clientHeight - byId("top").offsetHeight;
  list.scrollTop = Math.min(Math.max(list.scrollTop, top + 2 * ROW_HEIGHT - room), top - ROW_HEIGHT);
  list.setAttribute("aria-activedescendant", `row-${span.serial}`);
  drawRows();
}
