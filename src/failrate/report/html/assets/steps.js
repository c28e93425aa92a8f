// Values, and the steps of a trial: messages, tool calls and whatever else was logged.

const FOLDED_AT = 700;
const FOLDED_RESULT_AT = 200;
const ONE_LINE = 60;

const isMapping = (value) =>
  value !== null && typeof value === "object" && !Array.isArray(value) && !JSON.isRawJSON?.(value);
const isKnown = (value) => value !== null && value !== undefined;
const asList = (value) => (Array.isArray(value) ? value : isKnown(value) ? [value] : []);
const same = (left, right) => JSON.stringify(left) === JSON.stringify(right);

/** JSON on one line, with spaces at which to wrap. */
const inline = (value) =>
  JSON.stringify(value ?? null, null, 1).replace(/([[{]?)\n *([\]}]?)/g, spaced);
const spaced = (_, opening, closing) => (opening || closing ? opening + closing : " ");
const asText = (value) => (typeof value === "string" ? value : inline(value));

/** Text as it is, and anything else as JSON. A long value starts folded. */
function valueBlock(value, { code = typeof value !== "string", limit = FOLDED_AT } = {}) {
  let text = asText(value) || '""';
  if (typeof value !== "string" && text.length > ONE_LINE && limit === FOLDED_AT) {
    text = JSON.stringify(value, null, 2);
  }
  const block = el(code ? "pre.value" : "div.value");
  if (text.length <= limit * 1.3) {
    block.append(inert(text));
    return block;
  }
  const expand = button("button.expand", `Show all ${count(text.length)} characters`, () => {
    block.replaceChildren(inert(text));
    withAttributes(block, { tabindex: -1 }).focus({ preventScroll: true });
  });
  block.append(inert(text.slice(0, limit).toWellFormed?.() ?? text.slice(0, limit)), "… ", expand);
  return block;
}

/** The place, among its tool calls, at which one trial first parts from another. */
function firstDifference(steps, others) {
  const calls = (list) => list.filter((step) => step.kind === "tool");
  const gist = (step) => step && [step.call, step.result, step.error];
  const theirs = calls(others);
  return calls(steps).find((step, index) => !same(gist(step), gist(theirs[index])));
}

/** One step, as report/steps.py gives it. A string stands for steps that didn't fit the page. */
function stepItem(step, differs) {
  if (typeof step === "string") return el("li.step", valueBlock(step));
  if (step.kind === "tool") return toolCallItem(step, differs);
  if (step.kind === "warning") return el("li.step.trouble", step.content);
  const who = step.kind === "message" ? step.role : "log";
  const limit = who === "system" ? FOLDED_RESULT_AT : FOLDED_AT;
  return el(
    who === "user" ? "li.step.user" : "li.step",
    el("p.who", who),
    valueBlock(step.content, { limit }),
  );
}

function toolCallItem(step, differs) {
  const brief = { code: true, limit: FOLDED_RESULT_AT };
  return el(
    "li.step.tool",
    el(
      "p.who",
      "tool call ",
      step.fault && [el("span.badge", `injected fault: ${asText(step.fault)}`), " "],
      differs && el("span.badge.differs", "first call that differs"),
    ),
    valueBlock(step.call, { code: true }),
    "error" in step && el("div.trouble", valueBlock(`error: ${asText(step.error)}`, brief)),
    "result" in step && el("div.result", valueBlock(`→ ${asText(step.result)}`, brief)),
  );
}
