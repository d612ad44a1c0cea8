// Holds the state, and redraws every view when it changes.

const state = { chosen: null, least: 0, round: lastRound };
const text = textView(choose);
const bars = barsView(choose);
const views = [text, bars, detailsView(follow), pairsView(), replayView((round) => update({ round }))];

function update(change) {
  Object.assign(state, change);
  // Redrawing replaces the entries of the details, so a focus among them moves to the time line.
  const losesFocus = byId("details").contains(document.activeElement);
  const view = { ...state, ...visible(state) };
  for (const each of views) each.draw(view);
  byId("least-value").textContent = state.least ? `at least ${state.least}%` : "any";
  if (losesFocus) byId("bars").querySelector("[tabindex='0']").focus({ preventScroll: true });
}

function choose(event) {
  update({ chosen: event });
  if (event === null) return;
  text.show(event);
  bars.show(event);
}

function follow(event) {
  // Once the time line has the focus it no longer scrolls, so it goes first.
  bars.show(event);
  bars.focus(event);
  choose(event);
}

byId("least").addEventListener("input", ({ target }) => update({ least: target.valueAsNumber }));
document.addEventListener("keydown", ({ key }) => key === "Escape" && choose(null));
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => update({}));

byId("counts").textContent = `${counted(graph.events.length, "event")} · ${counted(graph.label.length, "relation")}`;
byId("replay").hidden = byId("filter").hidden = graph.label.length === 0;
document.body.classList.toggle("no-events", graph.events.length === 0);
update({});
