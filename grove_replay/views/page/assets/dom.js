// Makes elements. A string only ever becomes a text node, and the page's policy forbids any other way.

const MAX_MARKS = 200;

function byId(id) {
  return document.getElementById(id);
}

/** `spec` is a tag and classes, as in "span.note". Children can be nested lists, and what is falsy is left out. */
function el(spec, ...children) {
  const [tag, ...classes] = spec.split(".");
  const element = document.createElement(tag);
  if (classes.length) element.className = classes.join(" ");
  return fill(element, ...children);
}

function fill(element, ...children) {
  element.replaceChildren();
  for (const child of children.flat(3)) if (child) element.append(child);
  return element;
}

function having(element, properties) {
  return Object.assign(element, properties);
}

function styled(element, style) {
  Object.assign(element.style, style);
  return element;
}

function button(spec, onclick, ...children) {
  return having(el(spec, ...children), { onclick });
}

/** Keeps in `holder` only the items from `first` up to `end`, in order. `drawn` has those that are there. */
function drawWindow(holder, drawn, first, end, make) {
  for (const [at, element] of drawn) {
    if (at < first || at >= end) {
      element.remove();
      drawn.delete(at);
    }
  }
  for (let at = end - 1; at >= first; at--) {
    if (!drawn.has(at)) drawn.set(at, holder.insertBefore(make(at), drawn.get(at + 1) ?? null));
  }
}

function along(fraction) {
  return `${fraction * 100}%`;
}

/** The text, with what the search looks for marked. */
function marked(text = "") {
  if (!filter.pattern) return text;
  const pieces = [];
  let done = 0;
  for (const match of text.matchAll(new RegExp(filter.pattern, "giu"))) {
    pieces.push(text.slice(done, match.index), el("mark", match[0]));
    done = match.index + match[0].length;
    if (pieces.length >= 2 * MAX_MARKS) break;
  }
  return [...pieces, text.slice(done)];
}

function badges(span) {
  return [(span.notes ?? []).map((note) => el("span.badge", note)), span.failure && el("span.badge.bad", `✗ ${span.failure}`)];
}
