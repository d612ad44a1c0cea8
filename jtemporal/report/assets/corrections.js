// Correcting relations, and saving the corrections as the file that `jtemporal timeline --known` reads.

function withCorrection(corrections, sourceId, targetId, label) {
  const [source, target] = [sourceId, targetId].map((id) => rowOfId.get(id));
  const isValid = source !== undefined && target !== undefined && source !== target && Object.hasOwn(LABELS, label);
  return isValid ? new Map(corrections).set(pairKey(source, target), { source, target, label }) : corrections;
}

const asTriple = ({ source, target, label }) => [events[source].id, events[target].id, label];

/** With the links that were known already, so that the next run keeps those. */
function knownLinks(corrections) {
  const earlier = graph.source.flatMap((source, relation) => {
    const target = graph.target[relation];
    const isKept = graph.bases[graph.basis[relation]] === "known" && !corrections.has(pairKey(source, target));
    return isKept ? [{ source, target, label: graph.labels[graph.label[relation]] }] : [];
  });
  return [...corrections.values(), ...earlier].map(asTriple);
}

function correctionsView(state, update) {
  const [form, other, label] = ["correction", "other", "label"].map(byId);
  label.append(...Object.entries(LABELS).map(([value, { phrase }]) => element("option", { value }, phrase)));
  other.addEventListener("input", () => other.setCustomValidity(""));

  form.addEventListener("submit", (submission) => {
    submission.preventDefault();
    const id = rowOfId.has(other.value) ? other.value : other.value.trim();
    const corrections = withCorrection(state.corrections, id, events[state.chosen].id, label.value);
    other.setCustomValidity(corrections === state.corrections ? "Give the id of another event, such as e2" : "");
    if (form.reportValidity()) update({ corrections });
  });
  byId("discard").addEventListener("click", () => update({ corrections: new Map() }));
  byId("save").addEventListener("click", () => {
    const lines = knownLinks(state.corrections).map((link) => JSON.stringify(link));
    const href = URL.createObjectURL(new Blob([`[\n${lines.join(",\n")}\n]\n`], { type: "application/json" }));
    element("a", { href, download: "known.json" }).click();
  });

  return {
    draw({ chosen, corrections }) {
      form.hidden = chosen === null || events.length < 2;
      byId("corrected").hidden = corrections.size === 0;
      byId("corrected-count").textContent = counted(corrections.size, "correction");
    },
    begin(event, currentLabel) {
      other.value = events[event].id;
      other.setCustomValidity("");
      label.value = currentLabel;
      label.focus();
    },
  };
}
