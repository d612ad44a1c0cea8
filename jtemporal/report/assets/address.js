// The view and the reader's changes are kept after the # of the address, so that they can be reloaded and sent.

const addressFields = () => new URLSearchParams(location.hash.slice(1));

function viewInAddress() {
  const fields = addressFields();
  return {
    chosen: rowOfId.get(fields.get("event")) ?? null,
    query: fields.get("search") ?? "",
    least: Math.max(0, Math.min(100, Math.round(Number(fields.get("confidence"))) || 0)),
    quiet: fields.has("hide-reporting"),
    dated: fields.has("dated"),
    pairs: fields.has("pairs"),
    all: fields.has("all") || (graph.all && !fields.has("main")),
    actor: [fields.get("actor") ?? graph.actor].find((name) => actorsNamed.has(name)) ?? "",
  };
}

function parsedCorrection(key) {
  try {
    const [source, target, label] = JSON.parse(key);
    return { source, target, label };
  } catch {
    return {};
  }
}

/** `corrections` with the address's changes, and the number of those that do not fit this page. */
function correctionsInAddress(corrections) {
  const fields = addressFields();
  const [added, withdrawn] = [fields.getAll("add"), fields.getAll("withdraw")];
  // Ids mean other events once the text has changed.
  if (fields.get("of") !== graph.edition) return { corrections, refused: added.length + withdrawn.length };
  let found = corrections.filter((one) => !withdrawn.includes(keyOf(one)));
  let refused = 0;
  for (const key of added.filter((one) => !found.some((other) => keyOf(other) === one))) {
    const correction = parsedCorrection(key);
    const next = isWellFormed(correction) && withCorrection(found, correction).corrections;
    if (next) found = next;
    else refused += 1;
  }
  return { corrections: found, refused };
}

/** With `isStep`, the browser's Back comes back to the view before this one. */
function writeAddress({ chosen, query, least, quiet, dated, pairs, all, actor, corrections }, isStep) {
  if (location.protocol === "about:") return; // a notebook's frame has no address of its own
  const { added, withdrawn } = effectsOf(corrections);
  const of = added.length + withdrawn.length > 0 && graph.edition;
  const view = Object.entries({ event: events[chosen]?.id, search: query, confidence: least, "hide-reporting": quiet, dated, pairs, of });
  const changes = [...added.map((one) => ["add", keyOf(one)]), ...withdrawn.map((one) => ["withdraw", keyOf(one)])];
  // These two are written only where they differ from the view that the page was built with.
  const rows = [...(all === graph.all ? [] : [[all ? "all" : "main", true]]), ...(actor === graph.actor ? [] : [["actor", actor]])];
  const hash = `${new URLSearchParams([...view.filter(([, value]) => value), ...rows, ...changes])}`;
  const isNew = hash !== location.hash.slice(1);
  if (isNew && isStep) history.pushState("ours", "", `#${hash}`);
  else if (isNew || history.state !== "ours") history.replaceState("ours", "", `#${hash}`);
}
