// The timeline as it was built. page.py joins the scripts into one module.
// An event is its row in the chronology, and a relation its index in the graph's columns.

const graph = JSON.parse(document.getElementById("data").textContent);
const events = graph.events;
const lastRound = graph.rounds.length - 1;
const contradicted = new Set(graph.contradicted);
const rowOfId = new Map(events.map((event, row) => [event.id, row]));
/** What each choice of an actor stands for. */
const actorsNamed = new Map(graph.choices.map(([name, actors]) => [name, new Set(actors)]));
const anchorOfId = new Map(
  graph.anchors.map(([id, text, prefix, suffix, start, repeated]) =>
    [id, { id, text, prefix, suffix, start, digest: graph.digest, ...(repeated && { repeated }) }]),
);

// `order` holds pairs of points, the earlier first: the source starts at 0 and ends at 1, the target at 2 and 3.
const LABELS = {
  before: { inverse: "after", side: "before", phrase: "before", order: [[1, 2]] },
  after: { inverse: "before", side: "after", phrase: "after", order: [[3, 0]] },
  includes: { inverse: "is_included", side: "during", phrase: "spans", order: [[0, 2], [3, 1]] },
  is_included: { inverse: "includes", side: "during", phrase: "within", order: [[2, 0], [1, 3]] },
  simultaneous: { inverse: "simultaneous", side: "during", phrase: "at the same time as", order: [[0, 2], [2, 0], [1, 3], [3, 1]] },
  vague: { inverse: "vague", side: "unclear", phrase: "unclear against", order: [] },
};

/** For each event, its relation to each event that it was compared with. */
const compared = events.map(() => new Map());
graph.source.forEach((source, relation) => {
  compared[source].set(graph.target[relation], relation);
  compared[graph.target[relation]].set(source, relation);
});

const pairKey = (one, other) => `${Math.min(one, other)} ${Math.max(one, other)}`;

function counted(count, noun) {
  return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}
