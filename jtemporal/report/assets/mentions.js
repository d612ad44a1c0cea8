// Which mentions are one event, under a list of corrections. `jtemporal timeline` groups them in the same way.

const groupings = new WeakMap();

/** For each mention, its event: `{ first, mentions, main }`. `first` stands for it, and `mentions` begins with it. */
function groupsOf(corrections) {
  if (groupings.has(corrections)) return groupings.get(corrections);
  const { removed, redated } = effectsOf(corrections);
  const pairs = corrections.map((one) => [rowOfId.get(one.source), rowOfId.get(one.target), one.label]);
  const apart = new Set([...removed, ...pairs.filter(([, , label]) => label === "split").map(([source]) => source)]);
  for (const [source, target, label] of pairs) {
    const isWithin = events[source]?.chain && events[source].chain === events[target]?.chain;
    if (isWithin && !["join", "simultaneous", "vague"].includes(label) && !apart.has(target)) apart.add(source);
  }
  const sets = events.map((_, event) => [event]);
  function join(one, other) {
    if (sets[one] === sets[other]) return;
    for (const event of sets[other]) (sets[event] = sets[one]).push(event);
  }
  const firstOfChain = new Map();
  events.forEach(({ chain }, event) => {
    if (!chain || apart.has(event)) return;
    if (!firstOfChain.has(chain)) firstOfChain.set(chain, event);
    join(firstOfChain.get(chain), event);
  });
  for (const [source, target] of pairs.filter(([, , label]) => label === "join")) join(source, target);

  const groups = new Map([...new Set(sets)].map((set) => {
    const [first] = set.toSorted((a, b) => redated.has(b) - redated.has(a) || events[a].precedence - events[b].precedence);
    const others = set.filter((event) => event !== first).sort((a, b) => startOf(a) - startOf(b));
    const weight = set.reduce((sum, event) => sum + (redated.has(event) ? graph.main : events[event].weight), 0);
    return [set, { first, mentions: [first, ...others], main: weight >= graph.main }];
  }));
  if (![...groups.values()].some(({ main, first }) => main && !removed.has(first))) groups.forEach((group) => (group.main = true));
  groupings.set(corrections, sets.map((set) => groups.get(set)));
  return groupings.get(corrections);
}

const startOf = (event) => anchorOfId.get(events[event].id).start;
const groupOf = (event, { corrections }) => groupsOf(corrections)[event];

/** The mentions that an event's row stands for. */
const mentionsOf = (event, state) => (state.all || groupOf(event, state).first !== event ? [event] : groupOf(event, state).mentions);

/** The row in which a mention is listed. */
const rowFor = (event, state) => (state.all ? event : groupOf(event, state).first);

/** Those of a row's mentions whose own dates cannot all hold. A date of the reader's settles the matter. */
function disputed(event, state) {
  const dates = mentionsOf(event, state).map((mention) => ({ mention, ...dateOf(mention, state) }));
  if (dates.length < 2 || dates.some(({ basis }) => basis === "known")) return [];
  const own = dates.filter(({ mention, basis }) => basis === "text" && events[mention].status !== "possible");
  const isBefore = (one, other) => (one.end ?? Infinity) <= (other.first ?? -Infinity);
  return own.filter((one) => own.some((other) => isBefore(one, other) || isBefore(other, one))).map(({ mention }) => mention);
}
