// Finding events by a word or a date.

const MONTHS = "january february march april may june july august september october november december".split(" ");

/** "2019", "2019-05", "May 2019", "5 May 2019" or "May 5, 2019" as the start of an ISO date; else null. */
function isoPrefix(query) {
  if (/^\d{4}(-\d\d){0,2}$/.test(query)) return query;
  const parts = query.match(/^(?:(\d\d?)\w* )?([a-z]{3,})\.? (?:(\d\d?)(?:[a-z]{2})?,? )?(\d{4})$/);
  const month = parts ? MONTHS.findIndex((name) => name.startsWith(parts[2])) + 1 : 0;
  if (!month) return null;
  return [parts[4], month, parts[1] ?? parts[3]].filter(Boolean).map((part) => `${part}`.padStart(2, "0")).join("-");
}

const folded = (words) => words.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();

/** The events that a date dates. For words: the events that they name, or else those whose clause has them. */
function matches(state) {
  const query = folded(state.query).trim().replace(/\s+/g, " ");
  if (!query) return [];
  const date = isoPrefix(query);
  const tests = [
    ({ dated, earliest, latest }) =>
      date && dated && (earliest ?? latest).slice(0, date.length) <= date && date <= (latest ?? earliest).slice(0, date.length),
    ({ clause, name }) => folded(clause[1]).includes(query) || folded(name) === query,
    ({ clause, dated }) => folded(`${clause.join("")} ${dated}`).includes(query),
  ];
  const listed = [...events.keys()].filter((event) => isListed(event, state));
  return tests.map((test) => listed.filter((event) => test(events[event]))).find((found) => found.length) ?? [];
}

function searchView(state, update, choose) {
  const input = byId("query");
  let found = [];
  let foundFor = null;

  function step(by) {
    const from = state.chosen ?? (by > 0 ? -1 : events.length);
    const next = by > 0 ? (found.find((event) => event > from) ?? found[0]) : (found.findLast((event) => event < from) ?? found.at(-1));
    if (next !== undefined) choose(next);
  }

  input.addEventListener("input", () => {
    update({ query: input.value });
    if (found.length) choose(found[0]);
  });
  input.addEventListener("keydown", ({ key, shiftKey }) => key === "Enter" && step(shiftKey ? -1 : 1));
  byId("next").addEventListener("click", () => step(1));
  byId("previous").addEventListener("click", () => step(-1));

  return {
    draw(view) {
      if (foundFor !== `${view.quiet} ${view.query}`) found = matches(view);
      foundFor = `${view.quiet} ${view.query}`;
      if (input.value !== view.query) input.value = view.query;
      const place = found.indexOf(view.chosen) + 1;
      const result = place ? `${place} of ${found.length}` : found.length ? `${found.length} found` : "no event matches";
      byId("found").textContent = view.query.trim() ? result : "";
    },
  };
}
