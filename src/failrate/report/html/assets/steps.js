// Values, and the steps of a trial: messages, tool calls and whatever else was logged.

const FOLDED_AT = 700;
const FOLDED_RESULT_AT = 200;
const ONE_LINE = 60;

const isMapping = (value) =>
  value !== null && typeof value === "object" && !Array.isArray(value) && !JSON.isRawJSON?.(value);
const isKnown = (value) => value !== null && value !== undefined;
const asList = (value) => (Array.isArray(value) ? value : isKnown(value) ? [value] : []);
const isEvent = (event, type) => isMapping(event) && event.type === type;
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

/** The events worth telling, with a scripted conversation woven in and nothing said twice. */
function stepsOf(evidence) {
  let events = asList(evidence.events);
  const turns = asList(evidence.turns);
  const spoken = events.filter((event) => isEvent(event, "message"));
  if (turns.length && !spoken.length) {
    const script = turns.flatMap((turn) => [
      { type: "message", role: "user", content: isMapping(turn) ? turn.input : turn },
      { type: "message", role: "assistant", content: turn?.output },
    ]);
    events = [...script.slice(0, -1), ...events, script.at(-1)];
  }
  const echo = !turns.length && spoken.slice(0, 2).find((e) => same(e.content, evidence.input));
  const last = events.findLast((event) => !isRoutine(event));
  const repeated = isEvent(last, "message") && !turns.length && same(last.content, evidence.output);
  return events.filter((e) => !isRoutine(e) && e !== echo && !(repeated && e === last));
}

function isRoutine(event) {
  if (isEvent(event, "model_call"))
    return [null, undefined, "stop", "tool_calls"].includes(event.finish);
  return isEvent(event, "message") && (event.content ?? "") === "";
}

/** The place, among its tool calls, at which one trial first parts from another. */
function firstDifference(steps, others) {
  const calls = (list) => list.filter((step) => isEvent(step, "tool_call"));
  const gist = (call) => call && [call.tool, call.arguments, call.result, call.error];
  const theirs = calls(others);
  return calls(steps).find((call, index) => !same(gist(call), gist(theirs[index])));
}

function stepItem(step, differs) {
  if (isEvent(step, "tool_call")) return toolCallItem(step, differs);
  if (isEvent(step, "message")) {
    const limit = step.role === "system" ? FOLDED_RESULT_AT : FOLDED_AT;
    const who = el("p.who", asText(step.role ?? "message"));
    return el(
      step.role === "user" ? "li.step.user" : "li.step",
      who,
      valueBlock(step.content, { limit }),
    );
  }
  if (isEvent(step, "model_call")) {
    return el("li.step.trouble", `The model's reply ended with: ${asText(step.finish)}`);
  }
  const plainLog = isEvent(step, "log") && "message" in step && Object.keys(step).length === 2;
  return el(
    "li.step",
    isMapping(step) && el("p.who", "log"),
    valueBlock(plainLog ? step.message : step),
  );
}

function toolCallItem(call, differs) {
  let given = call.raw_arguments || call.arguments || "";
  if (isMapping(given)) {
    given = Object.entries(given)
      .map(([key, value]) => `${key}=${inline(value)}`)
      .join(", ");
  }
  const brief = { code: true, limit: FOLDED_RESULT_AT };
  const failed = isKnown(call.error);
  return el(
    "li.step.tool",
    el(
      "p.who",
      "tool call ",
      call.fault && [el("span.badge", `injected fault: ${asText(call.fault)}`), " "],
      differs && el("span.badge.differs", "first call that differs"),
    ),
    valueBlock(`${asText(call.tool)}(${asText(given)})`, { code: true }),
    failed && el("div.trouble", valueBlock(`error: ${asText(call.error)}`, brief)),
    !failed && "result" in call && el("div.result", valueBlock(`→ ${asText(call.result)}`, brief)),
  );
}
