// How events, dates and corrections are named, and why a relation is believed.

const DATE_SOURCES = {
  known: () => "Your correction",
  text: ({ words }) => `Dated by “${words}”`,
  derived: () => "Follows from the text's dates, its tense, or your corrections",
};

/** Its clause, with its own words in bold, and a badge if the text does not state it as a fact. */
function clauseOf(event) {
  const { clause: [left, words, right], status } = events[event];
  const badge = status === "stated" ? [] : [element("span", { class: "badge" }, status), " "];
  const told = element("bdi", {}, left, element("b", {}, words), right);
  return element("span", { class: "clause", "data-status": status }, ...badge, told);
}

/** Its established date, and apart from that any guess. */
function whenOf(event, state) {
  const [date, guess] = [dateOf(event, state), guessOf(event, state)];
  const parts = [];
  // A line may break between two dates, but not within one.
  const words = (text) => text.split(/(\d{4}-[\d-]+|\(guess, .*)/).map((part, n) => (n % 2 ? element("span", { class: "whole" }, part) : part));
  const dates = new Set(disputed(event, state).map((mention) => dateOf(mention, state).when));
  if (dates.size) {
    const title = "Its mentions disagree on its date";
    parts.push(element("span", { class: "fact disputed", title }, ...words([...dates].join(" or ")), " ", element("span", { class: "badge" }, "conflict")));
  } else if (date.when) {
    const yours = date.basis === "known" ? " (yours)" : "";
    parts.push(element("span", { class: "fact", "data-basis": date.basis, title: DATE_SOURCES[date.basis]?.(date) ?? "" }, ...words(date.when), yours));
  }
  if (guess) parts.push(" ", element("span", { class: "guess", title: "The model's guess, which the text does not establish" }, ...words(guess.when)));
  return element("span", { class: "when" }, ...(parts.length ? parts : [element("span", { class: "undated" }, "no date")]));
}

function reasonFor(found, one, other, state) {
  const { relation, basis, percent } = found;
  if (basis === "known" || basis === "implied") {
    return element("span", { class: "reason", "data-basis": "known" }, basis === "known" ? "you" : "from yours");
  }
  const dates = [one, other].map((event) => dateOf(event, state)).map(({ words, when }) => words || when || "an unsure date");
  const title = basis === "dates"
    ? `From the dates: ${dates.join(" and ")}`
    : `The model's guess, with an uncertainty of ${graph.centinats[relation] / 100} nats`;
  const words = `${basis} ${percent}%${isSure(found) ? "" : ", unsure"}${contradicted.has(relation) ? ", contradicted" : ""}`;
  return element("span", { class: isSure(found) ? "reason" : "reason unsure", "data-basis": basis, title }, words);
}

function nameOfId(id) {
  const { text } = anchorOfId.get(id);
  return text ? `“${events[rowOfId.get(id)]?.clause[1] ?? text}” (${id})` : "the document's date";
}

function inWords({ source, target, label, span }) {
  if (span) return `the text's date for ${nameOfId(source)}, ${span.when}`;
  if (label === "remove") return `${nameOfId(source)} is not an event`;
  if (label === "split") return `${nameOfId(source)} is split off from its other mentions`;
  if (label === "join") return `${nameOfId(source)} is the same event as ${nameOfId(target)}`;
  return label === "date" ? `${nameOfId(source)} is dated ${target}` : `${nameOfId(source)} ${LABELS[label].phrase} ${nameOfId(target)}`;
}
