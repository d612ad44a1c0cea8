// How an event is named, and why a relation is believed.

/** Its clause, with its own words in bold, and a badge if the text does not state it as a fact. */
function clauseOf(event) {
  const { clause: [left, words, right], status } = events[event];
  const badge = status === "stated" ? [] : [element("span", { class: "badge" }, status), " "];
  const told = element("bdi", {}, left, element("b", {}, words), right);
  return element("span", { class: "clause", "data-status": status }, ...badge, told);
}

function whenOf(event) {
  const { when, dated } = events[event];
  const title = dated ? `Dated by “${dated}”` : "No date of its own: placed by its relations to other events";
  return element("span", { class: dated ? "when" : "when undated", title }, when || "no date");
}

function reasonFor({ relation, basis, percent }, one, other) {
  const clash = contradicted.has(relation) ? ", contradicted" : "";
  if (basis === "known") return element("span", { class: "reason", "data-basis": basis }, "you");
  const dates = [one, other].map((event) => events[event].dated || events[event].when).filter(Boolean);
  const title = basis === "dates"
    ? `From the dates: ${dates.join(" and ")}`
    : `The model's guess, with an uncertainty of ${graph.centinats[relation] / 100} nats`;
  return element("span", { class: "reason", "data-basis": basis, title }, `${basis} ${percent}%${clash}`);
}
