// Holds the state, and redraws every view when it changes.
// chosen: an event or null; least: a confidence in percent; round: how many of the replay's steps are in;
// quiet: whether reporting verbs are hidden; corrections: the reader's, by their pair of events.

const state = { round: lastRound, ...readAddress() };
const text = textView(choose);
const chronology = chronologyView(choose);
const corrections = correctionsView(state, update);
const views = [
  text,
  chronology,
  corrections,
  detailsView(choose, corrections.begin),
  searchView(state, update, choose),
  pairsView(),
  replayView((round) => update({ round }), choose),
];

function update(change) {
  Object.assign(state, change);
  const view = { ...state, relations: relationsOf(state) };
  for (const each of views) each.draw(view);
  byId("least").value = state.least;
  byId("least-value").textContent = state.least ? `at least ${state.least}%` : "any";
  byId("quiet").checked = state.quiet;
  writeAddress(state);
}

function choose(event) {
  update({ chosen: event });
  if (event === null) return;
  text.show(event);
  chronology.show(event);
}

byId("least").addEventListener("input", ({ target }) => update({ least: target.valueAsNumber }));
byId("quiet").addEventListener("change", ({ target }) => update({ quiet: target.checked }));
// Closing the panel ends the replay, so that nothing stays hidden for a reason that is out of sight.
byId("graph-panel").addEventListener("toggle", () => update({ round: lastRound }));
document.addEventListener("keydown", ({ key }) => key === "Escape" && choose(null));
addEventListener("hashchange", () => choose(Object.assign(state, readAddress()).chosen));

byId("counts").textContent = `${counted(events.length, "event")} · ${counted(graph.label.length, "relation")}`;
byId("graph-panel").hidden = byId("filter").hidden = graph.label.length === 0;
document.body.classList.toggle("no-events", events.length === 0);
choose(state.chosen);
