// What a list of corrections implies, and whether it can hold. `jtemporal timeline` checks the same.
// Event k starts at point 2k and ends at 2k + 1. A point of the calendar is "@" and its instant.

const isLink = ({ label, target }) => label !== "date" && rowOfId.has(target);
const isOfOneEvent = ({ label }) => label === "remove" || label === "split";
const relationIn = ({ label }) => (label === "join" ? "simultaneous" : label);
const pointsOf = (source, target) => [2 * source, 2 * source + 1, 2 * target, 2 * target + 1];

function arcsOf(cause) {
  const source = rowOfId.get(cause.source);
  if (isLink(cause)) {
    const points = pointsOf(source, rowOfId.get(cause.target));
    const label = relationIn(cause);
    return LABELS[label].order.map(([p, q]) => ({ from: points[p], to: points[q], strict: label !== "simultaneous", cause }));
  }
  const span = cause.label === "date" ? spanOf(cause.target) : cause.span;
  if (!span) return [];
  const last = cause.span ? 2 * source : 2 * source + 1; // the text's bounds are on the start alone
  const arcs = [[`@${span.first}`, 2 * source], [last, `@${span.end}`]].filter((ends) => !ends.includes("@null"));
  return arcs.map(([from, to]) => ({ from, to, strict: true, cause }));
}

/** Each point's arcs to the points that are no earlier. */
function networkOf(causes) {
  const own = causes.flatMap(arcsOf);
  const points = [...new Set(own.flatMap(({ from, to }) => [from, to]))];
  const starts = new Set(points.filter(Number.isInteger).map((point) => point - (point % 2)));
  const calendar = points.filter((point) => !Number.isInteger(point)).sort((a, b) => a.slice(1) - b.slice(1));
  const always = [...[...starts].map((start) => [start, start + 1]), ...calendar.slice(1).map((point, n) => [calendar[n], point])];
  const onward = new Map();
  for (const arc of [...own, ...always.map(([from, to]) => ({ from, to, strict: true }))]) {
    if (!onward.has(arc.from)) onward.set(arc.from, []);
    onward.get(arc.from).push(arc);
  }
  return { onward, starts, reached: new Map() };
}

/** The shortest way from `start` to each point: `[0]` with no strict arc, and `[1]` with one or more. */
function waysFrom(network, start) {
  if (network.reached.has(start)) return network.reached.get(start);
  const queue = [{ point: start, strict: 0 }];
  const ways = [new Map([[start, queue[0]]]), new Map()];
  for (const way of queue) {
    for (const arc of network.onward.get(way.point) ?? []) {
      const step = { point: arc.to, strict: way.strict | arc.strict, cause: arc.cause, previous: way };
      if (ways[step.strict].has(arc.to)) continue;
      ways[step.strict].set(arc.to, step);
      queue.push(step);
    }
  }
  network.reached.set(start, ways);
  return ways;
}

function impliedLabel(network, source, target) {
  if (!network.starts.has(2 * source) || !network.starts.has(2 * target)) return undefined;
  const points = pointsOf(source, target);
  const holds = (label) => ([p, q]) => waysFrom(network, points[p])[label === "simultaneous" ? 0 : 1].has(points[q]);
  return Object.keys(LABELS).find((label) => label !== "vague" && LABELS[label].order.every(holds(label)));
}

/** Those of `others` that cannot all hold together with `added`. Empty if it fits. */
function contradicting(added, others) {
  const network = networkOf([...others, added]);
  for (const { from, to, strict } of arcsOf(added)) {
    const [weakly, strictly] = waysFrom(network, to);
    const causes = new Set();
    for (let way = strictly.get(from) ?? (strict ? weakly.get(from) : undefined); way; way = way.previous) causes.add(way.cause);
    const found = others.filter((other) => causes.has(other));
    if (found.length) return found;
  }
  return [];
}
