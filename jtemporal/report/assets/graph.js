// The timeline's data, and what of it a state shows. page.py joins the scripts into one module.
// An event is its row in the chronology, and a relation its index in the graph's columns.

const graph = JSON.parse(document.getElementById("data").textContent);
const events = graph.events;
const lastRound = graph.rounds.length - 1;
const contradicted = new Set(graph.contradicted);
const rowOfId = new Map(events.map((event, row) => [event.id, row]));

const LABELS = {
  before: { inverse: "after", side: "before", phrase: "before" },
  after: { inverse: "before", side: "after", phrase: "after" },
  includes: { inverse: "is_included", side: "during", phrase: "spans" },
  is_included: { inverse: "includes", side: "during", phrase: "within" },
  simultaneous: { inverse: "simultaneous", side: "during", phrase: "at the same time as" },
  vague: { inverse: "vague", side: "unclear", phrase: "unclear against" },
};

/** For each event, its relation to each event that it was compared with. */
const compared = events.map(() => new Map());
graph.source.forEach((source, relation) => {
  compared[source].set(graph.target[relation], relation);
  compared[graph.target[relation]].set(source, relation);
});

const pairKey = (one, other) => `${Math.min(one, other)} ${Math.max(one, other)}`;

/** How `other` stands to `event`, and why; undefined if they were never compared. A correction comes first. */
function standing(other, event, { corrections, least, round }) {
  const fix = corrections.size ? corrections.get(pairKey(other, event)) : undefined;
  if (fix) {
    return { label: fix.source === other ? fix.label : LABELS[fix.label].inverse, basis: "known", percent: 100 };
  }
  const relation = compared[event].get(other);
  if (relation === undefined) return undefined;
  const label = graph.labels[graph.label[relation]];
  const percent = graph.percent[relation];
  return {
    relation,
    label: graph.source[relation] === other ? label : LABELS[label].inverse,
    basis: graph.bases[graph.basis[relation]],
    percent,
    hiddenBy: relation >= graph.rounds[round].end ? "replay" : percent < least ? "slider" : undefined,
  };
}

/** The same, but undefined too if the state hides it. */
function shownStanding(other, event, state) {
  const found = standing(other, event, state);
  return found?.hiddenBy ? undefined : found;
}

const isListed = (event, { quiet, chosen }) => !(quiet && events[event].reporting) || event === chosen;

/** The chosen event's relations, by their other event, in time order. */
function relationsOf(state) {
  const { chosen, corrections } = state;
  if (chosen === null) return new Map();
  const corrected = [...corrections.values()].flatMap(({ source, target }) =>
    source === chosen ? [target] : target === chosen ? [source] : [],
  );
  const others = [...new Set([...compared[chosen].keys(), ...corrected])].sort((a, b) => a - b);
  return new Map(others.map((other) => [other, standing(other, chosen, state)]));
}

/** Of events that are all on one side of the chosen one, those with none of the others in between. */
function nearest(others, side, state) {
  const between = (other) => (closer) => shownStanding(other, closer, state)?.label === side;
  const closestFirst = side === "before" ? others.toReversed() : others;
  return others.filter((other) => !closestFirst.some(between(other)));
}

function counted(count, noun) {
  return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}
