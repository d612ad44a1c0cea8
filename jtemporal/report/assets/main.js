// Holds the state, and redraws every view when it changes.
// chosen: an event or null; least: a confidence in percent; round: how many of the replay's steps are in;
// quiet: whether reporting verbs are hidden; dated: whether undated events are; pairs: whether that panel is open;
// all: whether each mention has a row, or each main event; actor: whose events are listed, or "".

const state = { round: lastRound, printing: false, corrections: graph.corrections, ...viewInAddress() };
const text = textView(choose);
const chronology = chronologyView(choose);
const correcting = correctingView(state, update);
const views = [
  text,
  chronology,
  correcting,
  detailsView(choose, correcting.begin, correcting.split),
  searchView(state, update, choose, text),
  pairsView(),
  replayView((round) => update({ round }), choose),
  { draw: whenChanged((view) => [view.corrections, view.quiet, view.dated, view.printing, view.all, view.actor, shownOnlyAsChosen(view)], drawCounts) },
];

function drawCounts(view) {
  const filters = [...events.keys()].map((event) => filterOf(event, view));
  const [listed, all] = [filters.filter((filter) => !filter), filters.filter((filter) => filter !== "removed")];
  byId("counts").textContent = [
    (listed.length < all.length ? `${listed.length.toLocaleString("en")} of ` : "") + counted(all.length, "event"),
    counted(relatedPairs(view).length, "relation"),
    ...(view.corrections.length ? [counted(view.corrections.length, "correction")] : []),
  ].join(" · ");
}

function update(change, isStep = false) {
  Object.assign(state, change);
  if (effectsOf(state.corrections).removed.has(state.chosen)) state.chosen = null;
  byId("graph-panel").open = state.pairs;
  const view = { ...state, relations: relationsOf(state) };
  for (const each of views) each.draw(view);
  byId("least").value = state.least;
  byId("least-value").textContent = state.least ? `at least ${state.least}%` : "any";
  byId("quiet").checked = state.quiet;
  byId("dated").checked = state.dated;
  byId("all").checked = state.all;
  byId("actor").value = state.actor;
  writeAddress(state, isStep);
}

/** The panel that has the focus stays where it is, unless `everywhere`. */
function choose(event, { isStep = true, everywhere = false } = {}) {
  update({ chosen: event }, isStep);
  if (state.chosen === null) return;
  text.show(event, everywhere);
  chronology.show(everywhere);
}

/** Back and Forward change the view, but no correction. A pasted address adds its own to the reader's. */
function followAddress(withItsCorrections) {
  const { corrections, refused } = withItsCorrections ? correctionsInAddress(state.corrections) : state;
  choose(Object.assign(state, viewInAddress(), { corrections, round: lastRound }).chosen, { isStep: false, everywhere: true });
  if (refused) correcting.say(`Left out ${counted(refused, "correction")} from the address, as made for another text or against your own.`, true);
}

byId("least").addEventListener("input", ({ target }) => update({ least: target.valueAsNumber }));
byId("quiet").addEventListener("change", ({ target }) => update({ quiet: target.checked }));
byId("dated").addEventListener("change", ({ target }) => update({ dated: target.checked }));
byId("all").addEventListener("change", ({ target }) => update({ all: target.checked }));
byId("actor").addEventListener("change", ({ target }) => update({ actor: target.value }));
// Closing the panel ends the replay, so that nothing stays hidden for a reason that is out of sight.
byId("graph-panel").querySelector("summary").addEventListener("click", (click) => {
  click.preventDefault();
  update({ pairs: !state.pairs, round: lastRound });
});
document.addEventListener("keydown", (press) => {
  const isTyping = press.target.matches("#query, #forms *");
  if (press.key === "Escape" && !press.target.matches("#query")) choose(null);
  if (press.key !== "c" || isTyping || press.altKey || press.ctrlKey || press.metaKey || state.chosen === null) return;
  press.preventDefault();
  correcting.focus();
});
addEventListener("hashchange", () => followAddress(history.state !== "ours"));
addEventListener("beforeprint", () => update({ printing: true }));
addEventListener("afterprint", () => update({ printing: false }));

byId("graph-panel").hidden = byId("filter").hidden = graph.label.length === 0 && !events.some(({ guess }) => guess);
byId("actor").append(...graph.choices.map(([name]) => element("option", { value: name }, name)));
byId("who").hidden = graph.choices.length === 0;
document.body.classList.toggle("no-events", events.length === 0);
followAddress(true);
