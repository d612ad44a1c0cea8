// A row for each event in time order, with its bounds on the calendar's axis.

const AXIS_LABELS = 3;
const STARTS_NO_LATER = new Set(["before", "includes", "simultaneous"]);
const FRAMES_TO_SETTLE = 3;
const MANY_ROWS = 400; // past this, rows are laid out only when they come into view

/** The axis has a step for each date that bounds an event, with room at both ends for the open bounds. */
const placeOnAxis = (tick) => (100 * (tick + 1)) / (graph.ticks.length + 1);
const tickOf = new Map(graph.ticks.map((moment, tick) => [moment, tick]));
const placeOf = (moment) => placeOnAxis(tickOf.get(moment) ?? graph.ticks.filter((other) => other < moment).length - 0.5);

function barOf(first, end, kind) {
  if (first === null && end === null) return [];
  const [left, right] = [first === null ? 0 : placeOf(first), end === null ? 100 : placeOf(end)];
  const kinds = [kind, first === null && "open-start", end === null && "open-end"];
  const bar = element("span", { class: ["bar", ...kinds.filter(Boolean)].join(" ") });
  bar.style.cssText = `left:${left}%;width:${right - left}%`;
  return [bar];
}

function trackOf(date, guess) {
  const bars = [
    ...(date.until && date.first !== null ? barOf(date.first, date.until, "lasting") : []),
    ...barOf(date.first, date.end, date.basis === "derived" ? "derived" : "own"),
    ...(guess ? barOf(guess.first, guess.end, "guessed") : []),
  ];
  return element("span", { class: "track" }, ...bars);
}

function drawAxis() {
  const count = Math.min(AXIS_LABELS, graph.ticks.length);
  const chosen = Array.from({ length: count }, (_, n) => Math.round((n * (graph.ticks.length - 1)) / (count - 1 || 1)));
  for (const tick of chosen) {
    const label = element("span", {}, graph.tickLabels[tick]);
    label.style.cssText = `left:${placeOnAxis(tick)}%;translate:-${placeOnAxis(tick)}%`;
    byId("axis").append(label);
  }
}

/** Whether `event` surely starts with or after `above`, which is the nearest row above it that is listed. */
function isSureStep(above, event, view) {
  const found = shownStanding(above, event, view);
  if (found && isSure(found) && found.label !== "vague") return STARTS_NO_LATER.has(found.label);
  if ((dateOf(above, view).end ?? Infinity) <= (dateOf(event, view).first ?? -Infinity)) return true;
  // A chain of sure relations may lead there, unless something that it could rest on is hidden or changed.
  const { touched, stale } = effectsOf(view.corrections);
  const isAsBuilt = view.least <= graph.sure && view.round === lastRound && !stale && !touched.has(above) && !touched.has(event);
  return isAsBuilt && events.slice(above + 1, event + 1).every(({ sureOrder }) => sureOrder);
}

function chronologyView(choose) {
  const box = byId("chronology");
  let chosen = null;
  const rows = events.map((event, index) => {
    const parts = [element("span", { class: "gap" }), element("span", {}), element("span", {}), element("small", {}, event.name), element("span", {})];
    const row = element("div", { role: "option", "aria-selected": false }, ...parts);
    row.addEventListener("click", () => choose(index === chosen ? null : index));
    return row;
  });
  box.append(...rows);
  box.classList.toggle("many", rows.length > MANY_ROWS);
  drawAxis();
  const moveStop = rove(box, () => rows);
  const colour = colouring(box, (event) => [rows[event]]);
  const drawDates = rows.map((row, event) =>
    whenChanged((view) => [dateOf(event, view), guessOf(event, view), groupOf(event, view), view.all], (view) => {
      row.children[2].replaceWith(tellingOf(event, view));
      row.children[1].replaceWith(whenOf(event, view));
      row.lastChild.replaceWith(trackOf(dateOf(event, view), guessOf(event, view)));
    }));

  function drawRows(view) {
    let above = null;
    rows.forEach((row, event) => {
      row.hidden = Boolean(filterOf(event, view));
      if (row.hidden) return;
      drawDates[event](view);
      const isKnown = above === null || isSureStep(above, event, view);
      if (row.classList.contains("unknown-order") === isKnown) {
        row.classList.toggle("unknown-order", !isKnown);
        row.firstChild.textContent = isKnown ? "" : "?";
        row.firstChild.title = isKnown ? "" : "Unsure: it need not come after the row above";
      }
      above = event;
    });
    byId("no-rows").hidden = above !== null;
    byId("chronology-panel").classList.toggle("no-dates", graph.ticks.length + effectsOf(view.corrections).redated.size === 0);
    if (box.querySelector("[tabindex='0']")?.hidden) moveStop(rows.find((row) => !row.hidden) ?? rows[0]);
  }

  /** Rows get their true heights only once they are in view, which can push the chosen one out again. */
  function keepInView(event, stillFrames = 0, framesLeft = 20) {
    requestAnimationFrame(() => {
      if (chosen !== event || framesLeft === 0) return; // so that it never fights the reader's own scrolling
      const before = box.scrollTop;
      reveal(rows[event], box);
      const still = box.scrollTop === before ? stillFrames + 1 : 0;
      if (still < FRAMES_TO_SETTLE) keepInView(event, still, framesLeft - 1);
    });
  }

  const drawRowsIfChanged = whenChanged(
    (view) => [view.least, view.round, view.corrections, view.quiet, view.dated, view.printing, view.all, view.actor, shownOnlyAsChosen(view)],
    drawRows,
  );
  return {
    draw(view) {
      rows[chosen]?.setAttribute("aria-selected", false);
      chosen = view.chosen === null ? null : rowFor(view.chosen, view);
      rows[chosen]?.setAttribute("aria-selected", true);
      colour(view);
      drawRowsIfChanged(view);
    },
    show(evenInFocus) {
      if (!evenInFocus && box.contains(document.activeElement)) return;
      moveStop(rows[chosen]);
      reveal(rows[chosen], box);
      if (rows.length > MANY_ROWS) keepInView(chosen);
    },
  };
}
