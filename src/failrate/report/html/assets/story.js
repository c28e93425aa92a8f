// One trial, told so that it is plain why it passed, failed or was invalid.

const outcomeOf = (trial) => (trial.failed === null ? "I" : trial.failed ? "F" : "P");
const evidenceOf = (trial) => asMapping(trial?.evidence);
const isEmpty = (value) => !isKnown(value) || same(value, []) || same(value, {});

/** Every story has the same parts, some of them empty, so that two line up. */
function story(trial, cell, other) {
  const evidence = evidenceOf(trial);
  const steps = asList(trial.steps);
  const parting = other && firstDifference(steps, asList(other.steps));
  const { usage, user } = asMapping(trial.execution);
  const ending = ENDINGS[user?.ended];
  return el(
    `article.story.${outcomeOf(trial)}`,
    storyHeading(trial, cell),
    part("Verdict", [verdicts(trial), gaps(evidence)]),
    part("Expected tool calls", trial.expected_calls && expectedCalls(trial.expected_calls)),
    part("Input", "input" in trial && valueBlock(trial.input)),
    part(
      "Steps",
      steps.length > 0 && [
        stepList(steps, parting, usage?.retries),
        ending && el("p.note.ending", ending),
      ],
    ),
    part("Output", "output" in trial && valueBlock(trial.output)),
    part("Expected", isKnown(trial.expected) && valueBlock(trial.expected)),
    part("Change of state", stateChange(evidence)),
    part("Debug it", debugging(trial, cell)),
    part("Details", particulars(trial, evidence)),
  );
}

const part = (title, content) => el("section", content && [el("h4", title), content]);

function storyHeading(trial, cell) {
  const outcome = outcomeOf(trial);
  const how =
    outcome === "I"
      ? `was invalid, at ${trial.execution?.stage ?? "an unknown stage"}`
      : OUTCOMES[outcome];
  const { perturbation } = trial;
  const idle = perturbation?.applied === false ? ", which had no effect" : "";
  const { row, side } = cell.place;
  const about = [
    side.label,
    perturbation && `under ${asText(perturbation.id)}${idle}`,
    !perturbation && row?.perturbation && "with no perturbation",
  ];
  return el(
    "header",
    el(
      "h3",
      withAttributes(mark(outcome), { "aria-hidden": true }),
      `Trial ${trialNumber(cell.key)} ${how}`,
    ),
    el("p.note", about.filter(Boolean).join(" · ")),
    el("p.note", usageWords(asMapping(trial.execution), asList(trial.steps), side.currency)),
    trial.shortened &&
      el(
        "p.note",
        "Shortened to fit the page. Read all of it with ",
        el("code", showCommand(cell)),
      ),
  );
}

const showCommand = (cell) => `${cell.place.side.show} --trial ${trialNumber(cell.key)} --full`;

function verdicts(trial) {
  const checks = asList(trial.checks).filter(isMapping);
  const error = trial.execution?.error;
  const explained = checks.some((check) => check.passed !== true);
  const reason = trial.reason ?? (trial.failed !== false && "No reason was recorded.");
  const told = asText(reason || "");
  const unsaid = [error?.kind, isMapping(error) ? error.message : error].filter(
    (words) => words && !told.includes(asText(words)),
  );
  const rank = (check) => Number(check.passed === true);
  const items = checks.sort((left, right) => rank(left) - rank(right)).map(checkItem);
  const content = [
    reason && (error || !explained) && el("p.why", [...unsaid.map(asText), told].join(": ")),
    items.length > 0 && el("ul", items),
    error?.detail &&
      fold("The error in full", valueBlock(error.detail, { code: true, limit: Infinity })),
  ];
  return content.some(Boolean) ? content : el("p.note", "Recorded as passed.");
}

function gaps(evidence) {
  const reasons = asList(evidence.gaps).map((gap) => el("li", asText(gap?.reason ?? gap)));
  const lead = "The evidence is incomplete, so a check that something didn't happen can't pass:";
  return reasons.length > 0 && el("div.gaps", el("p", lead), el("ul", reasons));
}

const expectedCalls = (calls) =>
  calls.length ? calls.map((call) => valueBlock(call, { code: true })) : el("p", "None.");

function checkItem(check) {
  const outcome = check.passed === true ? "P" : check.passed === false ? "F" : "I";
  const { votes, ...details } = isMapping(check.details) ? check.details : { value: check.details };
  const body = el(
    "div",
    el("strong", asText(check.name ?? "unnamed check")),
    outcome === "I" && " broke",
    check.constraint && [
      " ",
      el("span.badge", `constraint, ${check.severity ?? "unstated"} severity`),
    ],
    typeof check.score === "number" && [
      " ",
      el("span.badge", `score ${Number(check.score.toPrecision(6))}`),
    ],
    check.reason && el("p", asText(check.reason)),
    asList(votes).length > 0 && el("ol.votes", asList(votes).map(voteItem)),
    !Object.values(details).every(isEmpty) && fold("Details", valueBlock(details)),
  );
  return el("li.check", mark(outcome, outcome === "I" ? "broke" : undefined), body);
}

function voteItem(vote, index) {
  if (!isMapping(vote)) return el("li", asText(vote));
  const criterion = isKnown(vote.criterion) ? ` on “${asText(vote.criterion)}”` : "";
  return el(
    "li.step",
    el("p.who", `Vote ${index + 1}${criterion}: ${asText(vote.verdict ?? "no verdict")}`),
    vote.reason && el("p", asText(vote.reason)),
    isKnown(vote.reply) && fold("The judge's reply", valueBlock(vote.reply)),
  );
}

function stateChange({ before, after, changes }) {
  const snapshots = [
    ["Before", before],
    ["After", after],
  ]
    .filter(([, state]) => isKnown(state))
    .map(([title, state]) => fold(title, valueBlock(state)));
  if (!isKnown(changes)) return snapshots.length > 0 && snapshots;
  const items = asList(changes).map(changeItem);
  return [items.length ? el("ul", items) : el("p", "Nothing changed."), snapshots];
}

function changeItem(change) {
  if (!isMapping(change) || !Array.isArray(change.path)) return el("li.change", asText(change));
  const sides = ["before", "after"].filter((side) => side in change);
  return el(
    "li.change",
    el("span.badge", asText(change.change)),
    el("strong", " ", change.path.map(asText).join("."), " "),
    sides.map((side) => inline(change[side])).join(" → "),
  );
}
