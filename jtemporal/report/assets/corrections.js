// The reader's corrections: a list of `{ source, target, label }`, which name events by their ids.
// It starts as the list that the page was built with.

const keyOf = ({ source, target, label }) => JSON.stringify([source, target, label]);
const builtWith = new Set(graph.corrections.map(keyOf));

/** A new correction replaces an older one that has the same subject. */
function subjectOf(correction) {
  if (isLink(correction)) return pairKey(rowOfId.get(correction.source), rowOfId.get(correction.target));
  return `${isOfOneEvent(correction) ? correction.label : "date"} ${correction.source}`;
}

function isWellFormed({ source, target, label }) {
  if (!rowOfId.has(source)) return false;
  if (isOfOneEvent({ label })) return target === null;
  if (label === "date") return typeof target === "string" && spanOf(target)?.when === target;
  return Object.hasOwn(LABELS, relationIn({ label })) && rowOfId.has(target) && source !== target;
}

/** Gives `{ corrections }`, or else `{ against }`: the corrections that rule `added` out. */
function withCorrection(corrections, added) {
  const names = (correction, id) => correction.source === id || correction.target === id;
  const isUndone = (other) => added.label === "remove" || (added.label === "split" && other.label === "join");
  const isReplaced = (other) => subjectOf(other) === subjectOf(added) || (isUndone(other) && names(other, added.source));
  const kept = corrections.filter((other) => !isReplaced(other));
  const against = [...kept.filter((other) => other.label === "remove" && names(added, other.source)), ...contradicting(added, kept)];
  return against.length ? { against } : { corrections: [...kept, added] };
}

/** The text's own dates that `added` cannot hold together with. */
function overruledBy(added, corrections) {
  if (added.label === "join") return []; // both dates stay, as a conflict
  const { network, redated } = effectsOf(corrections);
  const dated = [...network.starts].map((start) => start / 2).filter((row) => events[row].date.basis === "text" && !redated.has(row));
  const dates = dated.map((row) => ({ source: events[row].id, span: events[row].date }));
  return contradicting(added, [...corrections.filter((other) => other !== added), ...dates]).filter(({ span }) => span);
}

const effects = new WeakMap();

/** What the views need to know of a list. `stale` says that dates which were derived may no longer hold. */
function effectsOf(corrections) {
  if (effects.has(corrections)) return effects.get(corrections);
  const now = new Set(corrections.map(keyOf));
  const added = corrections.filter((one) => !builtWith.has(keyOf(one)));
  const withdrawn = graph.corrections.filter((one) => !now.has(keyOf(one)));
  const rowsOf = (list) => new Set(list.flatMap(({ source, target }) => [rowOfId.get(source), rowOfId.get(target)]));
  const isDate = (one) => !isLink(one) && !isOfOneEvent(one);
  const linked = rowsOf(graph.corrections.filter(isLink));
  const found = {
    added,
    withdrawn,
    network: networkOf(corrections),
    links: new Map(corrections.filter(isLink).map((one) => [subjectOf(one), one])),
    redated: new Map(corrections.filter(isDate).map((one) => [rowOfId.get(one.source), one])),
    removed: new Set(added.filter(({ label }) => label === "remove").map(({ source }) => rowOfId.get(source))),
    moved: rowsOf([...added, ...withdrawn].filter(isDate)),
    touched: rowsOf([...added, ...withdrawn]),
    stale: withdrawn.length > 0 || added.some((one) => isDate(one) && linked.has(rowOfId.get(one.source))),
  };
  effects.set(corrections, found);
  return found;
}

/** As `--known` reads it: just what the reader entered, each event with its words and their context. */
function fileOf(corrections) {
  const lines = corrections.map(({ source, target, label }) =>
    JSON.stringify({ source: anchorOfId.get(source), label, target: label === "date" ? target : (anchorOfId.get(target) ?? null) }));
  return `{"version": ${graph.fileVersion}, "replace": true, "corrections": [\n${lines.join(",\n")}\n]}\n`;
}
