// The view is kept after the # of the address, so that it can be reloaded and sent.

function readAddress() {
  const fields = new URLSearchParams(location.hash.slice(1));
  const links = fields.getAll("source").map((source, n) => [source, fields.getAll("target")[n], fields.getAll("label")[n]]);
  return {
    chosen: rowOfId.get(fields.get("event")) ?? null,
    query: fields.get("search") ?? "",
    least: Math.max(0, Math.min(100, Math.round(Number(fields.get("confidence"))) || 0)),
    quiet: fields.has("hide-reporting"),
    corrections: links.reduce((corrections, link) => withCorrection(corrections, ...link), new Map()),
  };
}

function writeAddress({ chosen, query, least, quiet, corrections }) {
  if (location.protocol === "about:") return; // a notebook's frame has no address of its own
  const chosenFields = [["event", events[chosen]?.id], ["search", query], ["confidence", least], ["hide-reporting", quiet]];
  const links = [...corrections.values()].map(asTriple);
  const linkFields = links.flatMap(([source, target, label]) => Object.entries({ source, target, label }));
  const hash = `${new URLSearchParams([...chosenFields.filter(([, value]) => value), ...linkFields])}`;
  if (hash !== location.hash.slice(1)) history.replaceState(null, "", `#${hash}`);
}
