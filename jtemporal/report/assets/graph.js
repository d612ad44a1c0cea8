// What a state shows of the timeline: its dates and relations, after the corrections and the filters.

function dateOf(event, { corrections }) {
  const { redated, stale } = effectsOf(corrections);
  const { date, uncorrected } = events[event];
  const own = redated.get(event);
  if (own?.label === "date" && (stale || !builtWith.has(keyOf(own)))) return { ...spanOf(own.target), basis: "known" };
  return stale && !own ? (uncorrected ?? date) : date;
}

/** An estimate may rest on any round's relations, so the replay shows it only at its end. */
function guessOf(event, { corrections, least, round }) {
  const { guess } = events[event];
  const { touched, stale } = effectsOf(corrections);
  return guess && guess.percent >= least && round === lastRound && !stale && !touched.has(event) ? guess : null;
}

/** How `other` stands to `event`, and why; undefined if that is not known. A row has its mentions' relations too. */
function standing(other, event, state) {
  const own = ownStanding(other, event, state);
  if (own && isSure(own)) return own;
  const sharing = (row) => (disputed(row, state).length ? [row] : mentionsOf(row, state));
  const [theirs, ours] = [sharing(other), sharing(event)];
  if (theirs.length + ours.length === 2 || theirs.includes(event) || ours.includes(other)) return own;
  // That two mentions are one event is a guess, and so is all that comes through it.
  const trust = (mention, row) => (mention === row ? 1 : Math.min(events[mention].sameness, events[row].sameness) / 100);
  let best = own;
  for (const [one, two] of theirs.flatMap((mention) => ours.map((its) => [mention, its]))) {
    const found = compared[two].has(one) ? ownStanding(one, two, state) : undefined;
    const percent = Math.floor(found?.percent * trust(one, other) * trust(two, event));
    if (found?.relation === undefined || percent <= (best?.percent ?? 0)) continue;
    best = { ...found, basis: "model", percent, hiddenBy: found.hiddenBy ?? (percent < state.least ? "slider" : undefined) };
  }
  return best;
}

/** The same for just these two mentions. Corrections come first. */
function ownStanding(other, event, state) {
  const { links, network, moved, removed } = effectsOf(state.corrections);
  if (removed.has(other) || removed.has(event)) return undefined;
  const own = links.size ? links.get(pairKey(other, event)) : undefined;
  if (own) return { label: own.source === events[other].id ? relationIn(own) : LABELS[relationIn(own)].inverse, basis: "known", percent: 100 };
  const implied = impliedLabel(network, other, event);
  if (implied) return { label: implied, basis: "implied", percent: 100 };
  const relation = compared[event].get(other);
  const basis = graph.bases[graph.basis[relation]];
  if (moved.has(other) || moved.has(event)) {
    const [one, two] = [other, event].map((each) => dateOf(each, state));
    if (endsBefore(one, two) || endsBefore(two, one)) return { label: endsBefore(one, two) ? "before" : "after", basis: "dates", percent: 100 };
    if (basis === "dates") return undefined;
  }
  if (relation === undefined || (basis === "known" && effectsOf(state.corrections).stale)) return undefined;
  const label = graph.labels[graph.label[relation]];
  const percent = graph.percent[relation];
  return {
    relation,
    label: graph.source[relation] === other ? label : LABELS[label].inverse,
    basis,
    percent,
    hiddenBy: relation >= graph.rounds[state.round].end ? "replay" : percent < state.least ? "slider" : undefined,
  };
}

/** The same, but undefined too if the state hides it. */
function shownStanding(other, event, state) {
  const found = standing(other, event, state);
  return found?.hiddenBy ? undefined : found;
}

const isSure = ({ percent }) => percent >= graph.sure;
const isDated = ({ basis, first, end }) => basis === "text" || basis === "known" || (first !== null && end !== null);

/** The filter that hides an event, if one does. */
function filterOf(event, state) {
  if (effectsOf(state.corrections).removed.has(event)) return "removed";
  if (state.chosen !== null && event === rowFor(state.chosen, state)) return undefined;
  const { first, mentions, main } = groupOf(event, state);
  if (!state.all && (first !== event || !main)) return first === event ? "minor" : "repeated";
  const wanted = actorsNamed.get(state.actor);
  if (wanted && !mentions.some((mention) => events[mention].actors.some((actor) => wanted.has(actor)))) return "actor";
  if (state.dated && !isDated(dateOf(event, state))) return "dated";
  return state.quiet && events[event].reporting && !state.printing ? "quiet" : undefined;
}

/** The chosen event's row if a filter would hide it, or else null. */
function shownOnlyAsChosen(state) {
  const row = state.chosen === null ? null : rowFor(state.chosen, state);
  return row !== null && filterOf(row, { ...state, chosen: null }) ? row : null;
}

/** The chosen event's relations, by their other event, in time order. */
function relationsOf(state) {
  if (state.chosen === null) return new Map();
  const row = rowFor(state.chosen, state);
  const others = [...events.keys()].filter((other) => other !== row && rowFor(other, state) === other);
  return new Map(others.map((other) => [other, standing(other, row, state)]).filter(([, found]) => found));
}

/** The pairs that have a relation: those that the page was built with, and then the reader's new ones. */
function relatedPairs(state) {
  const built = graph.source.map((source, relation) => [source, graph.target[relation]]);
  const { links, touched } = effectsOf(state.corrections);
  const own = [...links.values()].map(({ source, target }) => [rowOfId.get(source), rowOfId.get(target)]);
  const pairs = [...built, ...own.filter(([source, target]) => !compared[source].has(target))];
  return touched.size ? pairs.filter(([source, target]) => ownStanding(source, target, state)) : pairs;
}

/** Of events that are all on one side of the chosen one, those with none of the others in between. */
function nearest(others, side, state) {
  const isBeyond = (found) => found?.label === side && isSure(found);
  const between = (other) => (closer) => other !== closer && isBeyond(shownStanding(other, closer, state));
  const closestFirst = side === "before" ? others.toReversed() : others;
  return others.filter((other) => !closestFirst.some(between(other)));
}
