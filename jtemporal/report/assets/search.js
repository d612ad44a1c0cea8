// Finding events by a date, an id, or any words of the text.

const SENTENCE_END = /[.!?]["”’')]*\s+["“‘(]?\p{Lu}|\n/u;
const SENTENCE_REACH = 600; // characters
const MOST_HITS = 5000;

const folded = (words) => words.normalize("NFKD").replace(/\p{M}/gu, "").replace(/[‘’]/g, "'").replace(/[“”]/g, '"').toLowerCase();

/** The text folded for searching, with the offset in `words` of each of its characters. */
function searchable(words) {
  const [parts, offsets] = [[], []];
  for (const { 0: part, index } of words.matchAll(/\s+|[!-~]+|./gsu)) {
    const plain = /^\s/.test(part) ? " " : folded(part);
    parts.push(plain);
    for (let n = 0; n < plain.length; n += 1) offsets.push(index + Math.min(n, part.length - 1));
  }
  return { plain: parts.join(""), offsets: [...offsets, words.length] };
}

/** Those that lie wholly within the span come first, in time order; then the others, the narrowest first. */
function eventsIn(span, state) {
  const [from, to] = [span.first ?? -Infinity, span.end ?? Infinity];
  const found = [...events.keys()].flatMap((event) => {
    const date = dateOf(event, state);
    const [first, end] = [date.first ?? -Infinity, date.until ?? date.end ?? Infinity];
    // "By 1945" answers to 1945, but not to every year before it.
    const [start, stop] = [date.first ?? end - 1, date.until ?? date.end ?? first + 1];
    if (filterOf(event, state) || !isDated(date) || stop <= from || start >= to) return [];
    return [{ event, width: first >= from && end <= to ? 0 : Math.min(end - first, Number.MAX_VALUE) }];
  });
  return found.sort((a, b) => a.width - b.width);
}

/** The event of the same sentence that a hit belongs to, and how well: 0 for its own word, 1 for its clause. */
function eventAt({ start, end }, query, text, state) {
  const around = text.eventsNear(start, SENTENCE_REACH).flatMap(({ event, from, to }) => {
    const between = text.words.slice(Math.min(end, to), Math.max(start, from) + 1);
    if (effectsOf(state.corrections).removed.has(event) || SENTENCE_END.test(between)) return [];
    const fit = from < end && start < to ? 0 : folded(events[event].clause.join("")).includes(query) ? 1 : 2;
    return [{ event, fit, distance: between.length }];
  });
  return around.sort((a, b) => a.fit - b.fit || a.distance - b.distance)[0] ?? { event: null, fit: 3 };
}

/** Each event once, and then each place that has the words but no event. */
function matches(state, text, { plain, offsets }) {
  const query = folded(state.query).trim().replace(/\s+/g, " ");
  if (!query) return { found: [], hits: [] };
  const hits = [];
  for (let at = plain.indexOf(query); at >= 0 && hits.length < MOST_HITS; at = plain.indexOf(query, at + query.length)) {
    const isPart = /[\p{L}\p{N}]/u.test(plain[at - 1] ?? "") + /[\p{L}\p{N}]/u.test(plain[at + query.length] ?? "");
    hits.push({ start: offsets[at], end: offsets[at + query.length], isPart });
  }
  const span = spanOf(query);
  const byId = [...events.keys()].filter((event) => folded(events[event].name) === query && filterOf(event, state) !== "removed");
  const byWords = hits.map((hit) => ({ hit, ...eventAt(hit, query, text, state) }));
  byWords.sort((a, b) => Math.sign(a.fit) - Math.sign(b.fit) || a.hit.isPart - b.hit.isPart || (a.event ?? events.length) - (b.event ?? events.length));
  const seen = new Set();
  const found = [...(span ? eventsIn(span, state) : []), ...byId.map((event) => ({ event })), ...byWords];
  return { found: found.filter(({ event }) => event === null || (!seen.has(event) && seen.add(event))), hits };
}

function searchView(state, update, choose, text) {
  const input = byId("query");
  let index = null; // made for the first search
  let found = [];
  let place = -1;
  let chosenBefore; // what a search that finds nothing goes back to; undefined between searches
  let chosenHere;

  function go(next, isStep) {
    place = next;
    const { event = null, hit } = found[place] ?? {};
    chosenHere = event ?? (isStep || chosenBefore === undefined ? state.chosen : chosenBefore);
    choose(chosenHere, { isStep });
    if (hit) text.showWords(hit);
  }

  function step(by) {
    chosenBefore = undefined;
    if (found.length) go(place < 0 && by < 0 ? found.length - 1 : (place + by + found.length) % found.length, true);
  }

  input.addEventListener("input", () => {
    // A query that is half typed may match where the whole one does not.
    const isNew = chosenBefore === undefined;
    if (isNew) chosenBefore = state.chosen;
    chosenHere = state.chosen;
    update({ query: input.value }, isNew);
    if (input.value.trim()) go(found.length ? 0 : -1, false);
    else chosenBefore = undefined;
  });
  input.addEventListener("blur", () => (chosenBefore = undefined));
  input.addEventListener("keydown", ({ key, shiftKey }) => key === "Enter" && step(shiftKey ? -1 : 1));
  byId("next").addEventListener("click", () => step(1));
  byId("previous").addEventListener("click", () => step(-1));

  const search = whenChanged(({ query, quiet, dated, all, actor, corrections }) => [query, quiet, dated, all, actor, corrections], (view) => {
    if (view.query) index ??= searchable(text.words);
    const result = matches(view, text, index ?? {});
    [found, place] = [result.found, -1];
    text.highlight(result.hits);
  });
  return {
    draw(view) {
      search(view);
      if (view.chosen !== chosenHere) chosenBefore = undefined;
      if (input.value !== view.query) input.value = view.query;
      const isOnWords = found[place]?.event === null && view.chosen === chosenHere;
      if (!isOnWords) place = view.chosen === null ? -1 : found.findIndex(({ event }) => event === view.chosen);
      const result = place >= 0 ? `${place + 1} of ${found.length}` : found.length ? `${found.length} found` : "nothing matches";
      byId("found").textContent = view.query.trim() ? result + (isOnWords ? ", in the text only" : "") : "";
    },
  };
}
