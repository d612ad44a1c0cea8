// The forms that correct the chosen event, and the list of corrections with Save, Discard and Undo.

function correctingView(state, update) {
  const [other, label, date, message] = ["other", "label", "date", "message"].map(byId);
  const earlier = []; // the lists that Undo brings back
  let formsFor;
  let listedFor = null;
  label.append(...Object.entries(LABELS).map(([value, { phrase }]) => element("option", { value }, phrase)));
  label.append(element("option", { value: "join" }, "is the same event as"));

  function say(words, isRefusal = false) {
    message.textContent = words;
    message.classList.toggle("refusal", isRefusal);
  }

  function change(corrections, more = {}) {
    earlier.push(state.corrections);
    say("");
    update({ corrections, ...more });
  }

  function add(correction, more) {
    const { corrections, against } = withCorrection(state.corrections, correction);
    if (against) {
      const remedy = against.length > 1 ? "one of those" : "that";
      return say(`Not added, since it contradicts your corrections: ${against.map(inWords).join("; ")}. Withdraw ${remedy} first.`, true);
    }
    const replaced = state.corrections.filter((one) => !corrections.includes(one) && keyOf(one) !== keyOf(correction));
    const overruled = overruledBy(correction, corrections);
    change(corrections, more);
    say([
      `Added: ${inWords(correction)}.`,
      replaced.length ? `It replaces: ${replaced.map(inWords).join("; ")}.` : "",
      overruled.length ? `It contradicts ${overruled.map(inWords).join(", and ")}. When you rebuild, a date of the text gives way.` : "",
    ].join(" ").trim());
  }

  const otherId = () => (rowOfId.has(other.value) ? other.value : other.value.trim());
  function nameOther() {
    byId("other-words").textContent = events[rowOfId.get(otherId())]?.clause[1] ?? "";
  }

  function onSubmit(form, correctionOf, advice) {
    byId(form).addEventListener("submit", (submission) => {
      submission.preventDefault();
      const correction = correctionOf(events[state.chosen].id);
      if (isWellFormed(correction)) add(correction);
      else say(advice, true);
    });
  }

  other.addEventListener("input", nameOther);
  onSubmit("correction", (id) => ({ source: otherId(), target: id, label: label.value }), "Give the id of another event, such as e2.");
  onSubmit(
    "dating",
    (id) => ({ source: id, target: spanOf(date.value)?.when, label: "date" }),
    "Give a date such as 2019, May 2019, 2019-05-04 14:30, by 1945, or 1941 to 1943.",
  );
  byId("remove").addEventListener("click", () => {
    add({ source: events[state.chosen].id, target: null, label: "remove" }, { chosen: null });
    byId("undo").focus();
  });
  byId("discard").addEventListener("click", () => {
    change(graph.corrections);
    byId("undo").focus();
  });
  byId("undo").addEventListener("click", () => {
    say("");
    update({ corrections: earlier.pop() });
  });
  byId("save").addEventListener("click", () => {
    const href = URL.createObjectURL(new Blob([fileOf(state.corrections)], { type: "application/json" }));
    element("a", { href, download: "known.json" }).click();
  });

  function entry(correction) {
    const withdraw = () => {
      change(state.corrections.filter((one) => one !== correction));
      byId("undo").focus();
    };
    const isNew = builtWith.has(keyOf(correction)) ? [] : [element("span", { class: "badge" }, "new")];
    const words = inWords(correction);
    return element("li", {}, element("bdi", {}, words), ...isNew, button({ class: "fix", "aria-label": `Withdraw: ${words}` }, withdraw, "withdraw"));
  }

  function list(corrections) {
    const { added, withdrawn } = effectsOf(corrections);
    const changes = added.length + withdrawn.length;
    byId("corrected").hidden = corrections.length + withdrawn.length + earlier.length === 0;
    byId("corrected-count").textContent = counted(corrections.length, "correction") + (withdrawn.length ? `, ${withdrawn.length} withdrawn` : "");
    byId("discard").disabled = byId("rebuild").hidden = changes === 0;
    byId("undo").disabled = earlier.length === 0;
    byId("corrections").replaceChildren(pagedList(corrections.toReversed(), entry));
  }

  return {
    draw({ chosen, corrections }) {
      if (formsFor !== chosen) {
        for (const form of byId("forms").children) form.reset();
        nameOther();
        say("");
      }
      formsFor = chosen;
      byId("forms").hidden = chosen === null;
      byId("correction").hidden = events.length < 2;
      if (listedFor !== corrections) list(corrections);
      listedFor = corrections;
    },
    begin(event, currentLabel) {
      other.value = events[event].id;
      label.value = currentLabel;
      nameOther();
      label.focus();
    },
    split: (event) => add({ source: events[event].id, target: null, label: "split" }),
    focus: () => (events.length < 2 ? date : other).focus(),
    say,
  };
}
