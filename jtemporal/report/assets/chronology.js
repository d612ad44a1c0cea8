// A row for each event in time order, with its bounds on the calendar's axis.

const AXIS_LABELS = 3;
const STARTS_NO_LATER = new Set(["before", "includes", "simultaneous"]);

/** The axis has a step for each date that bounds an event, with room at both ends for the open bounds. */
const placeOnAxis = (tick) => (100 * (tick + 1)) / (graph.ticks.length + 1);

function rangeOf({ ticks: [first, last], dated }) {
  if (first === null && last === null) return element("span", { class: "track" });
  const left = first === null ? 0 : placeOnAxis(first);
  const right = last === null ? 100 : placeOnAxis(last);
  const kinds = [!dated && "undated", first === null && "open-start", last === null && "open-end"];
  const bar = element("span", { class: ["bar", ...kinds.filter(Boolean)].join(" ") });
  bar.style.cssText = `left:${left}%;width:${right - left}%`;
  return element("span", { class: "track" }, bar);
}

function drawAxis() {
  const count = Math.min(AXIS_LABELS, graph.ticks.length);
  const chosen = Array.from({ length: count }, (_, n) => Math.round((n * (graph.ticks.length - 1)) / (count - 1 || 1)));
  for (const tick of chosen) {
    const label = element("span", {}, graph.ticks[tick]);
    label.style.cssText = `left:${placeOnAxis(tick)}%;translate:-${placeOnAxis(tick)}%`;
    byId("axis").append(label);
  }
  byId("chronology-panel").classList.toggle("no-dates", count === 0);
}

function chronologyView(choose) {
  const box = byId("chronology");
  let chosen = null;
  let drawnFor = null;
  const rows = events.map((event, index) => {
    const name = element("small", {}, event.name);
    const parts = [element("span", { class: "gap" }), whenOf(index), clauseOf(index), name, rangeOf(event)];
    const row = element("div", { role: "option", "aria-selected": false }, ...parts);
    row.addEventListener("click", () => choose(index === chosen ? null : index));
    return row;
  });
  box.append(...rows);
  drawAxis();
  const moveStop = rove(box, rows);
  const colour = colouring(box, (event) => [rows[event]]);

  /** Marks each row that is not known to start with or after the one above it. */
  function markUnknownSteps(view) {
    let above = null;
    rows.forEach((row, event) => {
      row.hidden = !isListed(event, view);
      if (row.hidden) return;
      const isKnown = above === null || STARTS_NO_LATER.has(shownStanding(above, event, view)?.label);
      if (row.classList.contains("unknown-order") === isKnown) {
        row.classList.toggle("unknown-order", !isKnown);
        row.firstChild.textContent = isKnown ? "" : "?";
        row.firstChild.title = isKnown ? "" : "Not known to come after the row above";
      }
      above = event;
    });
    if (box.querySelector("[tabindex='0']")?.hidden) moveStop(rows.find((row) => !row.hidden) ?? rows[0]);
  }

  return {
    draw(view) {
      rows[chosen]?.setAttribute("aria-selected", false);
      chosen = view.chosen;
      rows[chosen]?.setAttribute("aria-selected", true);
      colour(view);
      const inputs = [view.least, view.round, view.corrections, view.quiet, view.quiet && chosen];
      if (!drawnFor?.every((value, index) => value === inputs[index])) markUnknownSteps(view);
      drawnFor = inputs;
    },
    show(event) {
      if (!box.contains(document.activeElement)) moveStop(rows[event]);
      reveal(rows[event], box);
    },
  };
}
