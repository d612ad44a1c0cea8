// What comes before, during and after the chosen event; without one, what the replay has just added.

const SIDES = { before: "Before it", during: "During it", after: "After it", unclear: "Unclear" };
const MOST_LISTED = 24; // of one round's relations

function detailsView(follow) {
  function entry(relation, event, ...words) {
    const percent = graph.percent[relation];
    const entropy = (graph.centinats[relation] / 100).toFixed(2);
    const round = graph.addedBy.findIndex((count) => count > relation);
    const button = element(
      "button",
      { class: "entry", title: `Confidence ${percent}%, uncertainty ${entropy} nats, added in round ${round}` },
      element("span", { class: "name" }, ...words),
      contradicted.has(relation) ? element("em", {}, " contradicted ") : " ",
      element("span", { class: "meter", style: `--share: ${percent}%` }),
      element("span", { class: "percent" }, `${percent}%`),
    );
    button.addEventListener("click", () => follow(event));
    return button;
  }

  const word = (event) => element("bdi", {}, graph.events[event].text);

  function list(entries, label) {
    rove(entries);
    return element("div", { class: "scrolls", role: "group", "aria-label": label }, ...entries);
  }

  function aroundChosen({ chosen, related, hidden }) {
    const surestFirst = [...related].sort(([, a], [, b]) => graph.percent[b.relation] - graph.percent[a.relation]);
    const counts = [];
    const columns = Object.entries(SIDES).flatMap(([side, heading]) => {
      const entries = surestFirst
        .filter(([, other]) => other.side === side)
        .map(([event, { relation, phrase }]) => {
          const remark = graph.events[event].id + (side === "during" ? ` · ${phrase}` : "");
          return entry(relation, event, word(event), " ", element("small", {}, remark));
        });
      if (side === "unclear" && entries.length === 0) return [];
      counts.push(`${entries.length} ${side}`);
      const body = entries.length ? list(entries, heading) : element("p", { class: "nothing" }, "Nothing");
      return [element("div", { class: "column", "data-side": side }, element("h3", {}, heading), body)];
    });
    if (hidden) counts.push(`${hidden} hidden`);
    return [`“${graph.events[chosen].text}”`, counts.join(", "), columns];
  }

  function ofRound({ round, shown }) {
    const added = shown.filter((relation) => relation >= graph.addedBy[round - 1]);
    const entries = added.slice(0, MOST_LISTED).map((relation) => {
      const [source, target] = [graph.source[relation], graph.target[relation]];
      const { side, phrase } = standing(relation, target);
      const made = entry(relation, source, word(source), " ", element("b", {}, phrase), " ", word(target));
      made.dataset.side = side;
      return made;
    });
    const body = list(entries, "Relations of this round");
    body.classList.add("round");
    const cut = added.length > MOST_LISTED ? `; the first ${MOST_LISTED} are listed` : "";
    return [`Round ${round}`, `${counted(added.length, "relation")} added${cut}`, [body]];
  }

  const hint = (words) => ["Relations", "", [element("p", { class: "hint" }, words)]];

  function content(view) {
    if (view.chosen !== null) return aroundChosen(view);
    if (view.round === lastRound) {
      return hint("Choose an event, in the text or on the time line, to see what comes before, during and after it.");
    }
    return view.round === 0 ? hint("Nothing is related yet. The model adds what it is surest of first.") : ofRound(view);
  }

  return {
    draw(view) {
      const [heading, summary, children] = content(view);
      byId("details-heading").textContent = heading;
      byId("summary").textContent = summary;
      byId("details").replaceChildren(...children);
    },
  };
}
