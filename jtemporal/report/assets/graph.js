// The timeline's data, and what of it a state shows. page.py joins the scripts into one module.
// A state is {chosen: an event's row or null, least: a confidence in percent, round: how many rounds are in}.

const graph = JSON.parse(document.getElementById("data").textContent);
const lastRound = graph.addedBy.length - 1;
const contradicted = new Set(graph.contradicted);

const LABELS = {
  before: { inverse: "after", side: "before", phrase: "before" },
  after: { inverse: "before", side: "after", phrase: "after" },
  includes: { inverse: "is_included", side: "during", phrase: "spans" },
  is_included: { inverse: "includes", side: "during", phrase: "within" },
  simultaneous: { inverse: "simultaneous", side: "during", phrase: "same time" },
  vague: { inverse: "vague", side: "unclear", phrase: "unclear" },
};

/** How the other event of a relation stands to `event`. */
function standing(relation, event) {
  const label = LABELS[graph.labels[graph.label[relation]]];
  return graph.target[relation] === event ? label : LABELS[label.inverse];
}

/** The relations that a state shows, and by their other event those of the chosen one. */
function visible({ chosen, least, round }) {
  const shown = [];
  const related = new Map();
  let hidden = 0;
  for (let relation = 0; relation < graph.addedBy[round]; relation++) {
    const source = graph.source[relation];
    const target = graph.target[relation];
    const touches = source === chosen || target === chosen;
    if (graph.percent[relation] < least) {
      if (touches) hidden++;
      continue;
    }
    shown.push(relation);
    const other = source === chosen ? target : source;
    if (touches) related.set(other, { relation, ...standing(relation, chosen) });
  }
  return { shown, related, hidden };
}

/** What gives an event its colour. */
function sideOf(event, { chosen, related }) {
  if (chosen === null) return "plain";
  return event === chosen ? "chosen" : (related.get(event)?.side ?? "none");
}

function counted(count, noun) {
  return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}
