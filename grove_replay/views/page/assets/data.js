// Reads the page's blocks of JSON, each only when it is first wanted.

const AGENT_COLOURS = 6;

function block(name) {
  return JSON.parse(byId(name).textContent);
}

const overview = block("totals");
const sessions = overview.sessions;
sessions.forEach((session, index) => {
  Object.assign(session, { index, packs: [], hasSpans: Boolean(byId(`session-${index}`)) });
});

function turnsOf(session) {
  if (!session.turns) {
    session.turns = session.hasSpans ? block(`session-${session.index}`) : [];
    let serial = 0;
    session.turns.forEach((turn, index) => {
      Object.assign(turn, { session, index, agents: [], failures: 0, length: 0 });
      turn.spans.forEach((span, position) => link(span, turn, position, serial++));
    });
  }
  return session.turns;
}

/** Spans come depth first, so a span's parent is linked before it is. */
function link(span, turn, position, serial) {
  const above = turn.spans[span.parent];
  span.turn = turn;
  span.position = position;
  span.serial = serial;
  span.above = above;
  span.depth = above ? above.depth + 1 : 0;
  span.agent = span.kind === "agent" ? span : above?.agent;
  if (above) above.hasChildren = true;
  if (span.kind === "agent") span.colour = 1 + ((turn.agents.push(span) - 1) % AGENT_COLOURS);
  if (span.failure) turn.failures += 1;
  turn.length = Math.max(turn.length, span.end);
}

function* ancestors(span) {
  for (let above = span.above; above; above = above.above) yield above;
}

/** A promise of the texts and attributes of `overview.packSize` spans. */
function pack(session, number) {
  return (session.packs[number] ??= unpack(block(`texts-${session.index}-${number}`)));
}

function unpack(base64) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at);
  return new Response(new Response(bytes).body.pipeThrough(new DecompressionStream("gzip"))).json();
}

async function detailsOf(span) {
  return (await pack(span.turn.session, Math.floor(span.serial / overview.packSize)))[span.serial % overview.packSize];
}
