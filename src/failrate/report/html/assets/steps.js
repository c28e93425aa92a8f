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
  // The rest is there but hidden, so that it is printed. A cut may not halve a character.
  const cut = limit + /[\ud800-\udbff\r]/.test(text[limit - 1]);
  const expand = button("button.expand", `Show all ${count(text.length)} characters`, () => {
    block.classList.remove("cut");
    withAttributes(block, { tabindex: -1 }).focus({ preventScroll: true });
  });
  block.classList.add("cut");
  block.append(inert(text.slice(0, cut)), el("span.rest", text.slice(cut)));
  block.append(el("span.opener", "… ", expand));
  return block;
}

/** The first of a trial's tool calls whose name or arguments differ from another trial's. */
function firstDifference(steps, others) {
  // Past a gap in a shortened trial, the calls can't be paired.
  const gap = (list) => list.findIndex((step) => typeof step === "string");
  const whole = (list) => (gap(list) < 0 ? list : list.slice(0, gap(list)));
  const calls = (list) => whole(list).filter((step) => step.kind === "tool");
  const theirs = calls(others);
  const ours = calls(steps).slice(0, gap(others) < 0 ? undefined : theirs.length);
  return ours.find((step, index) => step.hash !== theirs[index]?.hash);
}

/** A model call that follows a failed one is a retry, if the trial counted any. */
function stepList(steps, parting, retries) {
  let failedLast = false;
  const items = steps.map((step) => {
    if (step.kind !== "model") return stepItem(step, step === parting);
    const item = modelCallItem(step, failedLast && retries > 0);
    failedLast = Boolean(step.trouble || step.fault);
    return item;
  });
  return el("ol", items);
}

/** One step, as report/steps.py gives it. A string stands for steps that didn't fit the page. */
function stepItem(step, differs) {
  if (typeof step === "string") return el("li.step", valueBlock(step));
  if (step.kind === "tool") return toolCallItem(step, differs);
  const who = step.kind === "message" ? step.role : "log";
  const limit = who === "system" ? FOLDED_RESULT_AT : FOLDED_AT;
  return el(
    who === "user" ? "li.step.user" : "li.step",
    el("p.who", who),
    valueBlock(step.content, { limit }),
  );
}

const faultBadge = ({ fault }) =>
  fault && [" ", el("span.badge.fault", `injected fault: ${asText(fault)}`)];

function modelCallItem(step, isRetry) {
  const about = [step.model, tokenWords(step.usage)].filter(Boolean).map(asText);
  return el(
    "li.model-call",
    el(
      "p.note",
      el("strong", `Model call ${step.number}`),
      about.map((words) => ` · ${words}`),
      isRetry && [" ", el("span.badge", "retry")],
      faultBadge(step),
    ),
    step.trouble && el("p.trouble", step.trouble),
    step.reasoning && fold("Its reasoning", valueBlock(step.reasoning)),
  );
}

function tokenWords(usage) {
  const [sent, got] = [usage?.input_tokens, usage?.output_tokens];
  const known = typeof sent === "number" && typeof got === "number";
  return known && `${plural(sent, "token")} in, ${count(got)} out`;
}

function toolCallItem(step, differs) {
  const brief = { code: true, limit: FOLDED_RESULT_AT };
  return el(
    "li.step.tool",
    el(
      "p.who",
      step.by === "user" ? "the simulated user's tool call" : "tool call",
      faultBadge(step),
      differs && [" ", el("span.badge.differs", "first call that differs")],
    ),
    valueBlock(step.call, { code: true }),
    "error" in step && el("div.trouble", valueBlock(`error: ${asText(step.error)}`, brief)),
    "result" in step && el("div.result", valueBlock(`→ ${asText(step.result)}`, brief)),
  );
}
