// Everything about the selected span.

// A tool's argument that is no longer than this, on one line, goes in the table of facts.
const SHORT_ARGUMENT = 30;

async function drawDetail(span) {
  const { passages, facts, attributes } = await detailsOf(span);
  if (span !== place.span) return;
  const isShort = ([heading, text]) =>
    span.kind === "tool" && text.length <= SHORT_ARGUMENT && !text.includes("\n") && !["Command", "Output", "Result", "Error"].includes(heading);
  const listed = [
    ["Started", moment(span.turn.start + span.start, true)],
    span.end > span.start && ["Took", duration(span.end - span.start)],
    ...Object.entries(facts),
    span.kind !== "reply" && span.read > 0 && ["Tokens", `${compact(span.read)} in, ${compact(span.written ?? 0)} out`],
    (span.read > 0 || span.written > 0) && ["Cost", dollars(span.cost, span.unpriced, 4)],
    ...(span.events ?? []).map(([time, text]) => [clock(span.turn.start + time, true), text]),
    ...passages.filter(isShort),
  ];
  const link = having(el("a", "Link"), { href: address(span.turn.session, span), title: "A link to this span" });
  const widen = having(button("button", toggleWidth, "⟷"), { title: "Wider or narrower (w)", ariaLabel: "Wider or narrower" });
  const pane = fill(
    byId("detail"),
    el("div.line", el(`h2.clip.title.${span.kind}.c${span.agent?.colour ?? 0}`, span.kind === "turn" ? "turn" : span.title), link, widen),
    el("div.badges", badges(span)),
    pairs(listed.filter(Boolean)),
    passages.filter((each) => !isShort(each)).map(passage),
    el("details.attributes", el("summary", "Attributes"), pairs([["trace id", span.turn.id], ["span id", span.id], ...Object.entries(attributes)])),
  );
  pane.scrollTop = 0;
  pane.querySelector("details[open] mark")?.scrollIntoView({ block: "center" });
}

function toggleWidth() {
  byId("detail").classList.toggle("wide");
  drawRuler();
  drawRows();
}

function pairs(entries) {
  return el("dl", entries.map(([name, value]) => [el("dt", name), el("dd", marked(String(value)))]));
}

function passage([heading, text, form, repeats]) {
  const body = text.trim() ? el(`pre.${form}`, marked(text)) : el("p.quiet", "Empty");
  return having(el("details", el("summary", heading), body), { open: !repeats });
}
