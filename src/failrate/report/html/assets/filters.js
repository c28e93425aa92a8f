// The search box and the menus above a grid.

const STATES = {
  failing: "Failing: never passed",
  flaky: "Flaky: passed and failed",
  unmeasured: "Unmeasured: no valid trial",
  passing: "Passing: never failed",
  "not run": "Not run: only in the baseline",
};
const CHANGES = { regressed: "Regressed", improved: "Improved", new: "New" };

function statesOf({ change, state, lines }) {
  const now = lines.at(-1);
  const violations = now ? [...now.cells, ...now.later].map((cell) => cell.violation) : [];
  return [
    CHANGES[change],
    violations.some(Boolean) && "Violated a constraint",
    violations.includes("high") && "Violated a high-severity constraint",
    STATES[state],
  ].filter(Boolean);
}

/** `apply` is called at once and on each change, with a test of a row, or null for no filter. */
function filters(id, rows, apply) {
  const search = withAttributes(el("input"), {
    type: "search",
    placeholder: "Search cases",
    "aria-label": "Search cases",
  });
  const conditionOf = (row) => (row.perturbation ? `under ${row.perturbation}` : "plain");
  const choices = [
    choice("State", "Any state", rows, statesOf),
    choice("Tag", "Any tag", rows, (row) => row.tags),
    choice("Perturbation", "Plain or perturbed", rows, (row) => [conditionOf(row)]),
  ].filter(Boolean);
  const controls = [search, ...choices.map(({ select }) => select)];
  const update = () => {
    const words = search.value.toLowerCase().split(/\s+/).filter(Boolean);
    const chosen = choices.filter(({ select }) => select.selectedIndex > 0);
    const matches = (row) => {
      const name = row.perturbation ? `${row.case}@${row.perturbation}` : row.case;
      const text = [name, row.input, ...row.tags].join(" ").toLowerCase();
      return words.every((word) => text.includes(word)) && chosen.every((each) => each.allows(row));
    };
    apply(words.length || chosen.length ? matches : null);
  };
  controls.forEach((control, index) => {
    control.value = keptFilters[id]?.[index] ?? "";
    if (control.selectedIndex < 0) control.selectedIndex = 0;
    control.addEventListener("input", () => {
      keptFilters[id] = controls.map((each) => each.value);
      setEntry(location.hash);
      update();
    });
  });
  update();
  return controls;
}

/** A menu of the values that the rows have, unless choosing one could change nothing. */
function choice(label, any, rows, valuesOf) {
  const counts = new Map();
  for (const value of rows.flatMap(valuesOf)) counts.set(value, (counts.get(value) ?? 0) + 1);
  if ([...counts.values()].every((number) => number === rows.length)) return null;
  const options = [...counts].map(
    ([value, number]) => new Option(`${value} (${count(number)})`, value),
  );
  const select = withAttributes(el("select", new Option(any, ""), options), {
    "aria-label": label,
  });
  return { select, allows: (row) => valuesOf(row).includes(select.value) };
}
