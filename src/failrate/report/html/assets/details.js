// What a trial used, and the rest of its record, in a reader's words.

const TOLD_EVIDENCE = ["before", "after", "changes", "gaps", "commands", "tool_calls_logged"];
const TOLD_EXECUTION = ["stage", "executed", "error", "printed", "duration_s", "started_at"];
TOLD_EXECUTION.push("usage", "observed", "recording", "replay", "user", "waited_s");
const TOLD_USAGE = ["requests", "retries", "input_tokens", "output_tokens", "cost"];

const ENDINGS = {
  user: "The simulated user ended the conversation.",
  early: "The simulated user ended the conversation after one reply.",
  max_turns: "The conversation was stopped at its limit, max_turns.",
  error: "The conversation ended with an error of the simulated user's.",
};

const asMapping = (value) => (isMapping(value) ? value : {});
const isAmount = (value) => typeof value === "number" && value > 0;
const roughly = (number) => number.toLocaleString("en-US", { maximumSignificantDigits: 3 });
const timeWords = (seconds) =>
  seconds < 1 ? `${roughly(seconds * 1000)} ms` : `${roughly(seconds)} s`;

/** Such as "1.2 s · 3 model calls · 1 retry · $0.004". */
function usageWords({ duration_s: seconds, usage }, steps, currency) {
  const { retries, cost } = asMapping(usage);
  const modelCalls = steps.findLast((step) => step.kind === "model")?.number;
  return [
    isAmount(seconds) && timeWords(seconds),
    modelCalls && plural(modelCalls, "model call"),
    isAmount(retries) && plural(retries, "retry", "retries"),
    tokenWords(usage),
    isAmount(cost) && (currency === "USD" ? `$${roughly(cost)}` : `${roughly(cost)} ${currency}`),
  ]
    .filter(Boolean)
    .join(" · ");
}

function particulars(trial, evidence) {
  const execution = asMapping(trial.execution);
  const { started_at: started, waited_s: waited, replay, printed } = execution;
  const facts = [
    ["Started", started && asText(started).replace(/T([\d:]+).*(Z|\+00:00)$/, " $1 UTC")],
    ["Repeat", trial.repeat],
    ["Seed", trial.seed],
    ["Waited for rate limits", isAmount(waited) ? timeWords(waited) : null],
    ["Model calls reused from the baseline", replay?.replayed || null],
    ...untold(execution.observed, []),
    ...untold(execution.usage, TOLD_USAGE),
    ...untold(execution, TOLD_EXECUTION),
  ]
    .filter(([, value]) => !isEmpty(value))
    .map(([label, value]) => el("div", el("dt", label), el("dd", asText(value))));
  const content = [
    ...asList(evidence.commands).filter(isMapping).map(commandRun),
    ...untold(evidence, TOLD_EVIDENCE).map(([label, value]) => fold(label, valueBlock(value))),
    printed && fold("What it printed", valueBlock(printed, { code: true })),
    facts.length > 0 && fold("How it was run", el("dl.facts", facts)),
  ];
  return content.some(Boolean) && content;
}

/** The entries that are shown nowhere else, with their keys as labels. */
const untold = (mapping, told) =>
  Object.entries(asMapping(mapping))
    .filter(([key, value]) => !told.includes(key) && !isEmpty(value))
    .map(([key, value]) => [key.replaceAll("_", " ").replace(/^./, (c) => c.toUpperCase()), value]);

/** What the program of a `command` check printed. */
function commandRun({ command, exit_code: code, stdout, stderr }) {
  const outputs = [stdout, stderr].filter(Boolean);
  const title = `Output of ${asText(command)}${isKnown(code) ? ` (exit code ${code})` : ""}`;
  const blocks = outputs.map((text) => valueBlock(text, { code: true, limit: Infinity }));
  return outputs.length > 0 && fold(title, blocks);
}

/** The commands that run a recorded trial again. */
function debugging(trial, cell) {
  const { folder } = cell.place.side;
  if (!folder || !trial.execution?.recording || !trial.failed) return null;
  const line = (name) => commandBlock(`failrate ${name} ${folder} --trial ${trialNumber(cell.key)}`);
  return [
    el("p.note", "Run it again on today's code, from the recorded replies:"),
    line("replay"),
    el("p.note", "Find the model call that decided it. This one calls the model:"),
    line("explain"),
  ];
}
