// Elements are built from text nodes only. The scripts share one scope, in the order inlined.

// Controls and direction overrides, which could hide or reorder what a model really wrote.
const ACTIVE = /[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g;

const inert = (text) =>
  text
    .replaceAll("\r\n", "\n")
    .replace(ACTIVE, (found) => `\\u${found.charCodeAt(0).toString(16).padStart(4, "0")}`);

/** `name` may carry classes, as in `p.note`. Children that are null, false or "" are skipped. */
function el(name, ...children) {
  const [kind, ...classes] = name.split(".");
  const element = document.createElement(kind);
  if (classes.length) element.className = classes.join(" ");
  for (const child of children.flat(Infinity)) {
    if (child instanceof Node) element.append(child);
    else if (child || child === 0) element.append(inert(String(child)));
  }
  return element;
}

function withAttributes(element, attributes) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  return element;
}

function button(name, words, action) {
  const element = el(name, words);
  element.addEventListener("click", action);
  return element;
}

const fold = (title, ...children) => el("details", el("summary", title), children);
const commandBlock = (line) => el("pre.command", el("code", line));
const count = (number) => number.toLocaleString("en-US");
const plural = (number, one, many = `${one}s`) => `${count(number)} ${number === 1 ? one : many}`;

const OUTCOMES = { P: "passed", F: "failed", I: "invalid" };
const VIOLATIONS = { lesser: "violated a constraint", high: "violated a high-severity constraint" };

const mark = (outcome, words = OUTCOMES[outcome]) =>
  withAttributes(el(`i.mark.${outcome}`), { role: "img", "aria-label": words });
