// An event's other mentions: quoted in its row, and listed with a way to split each off when it is chosen.

const MOST_QUOTED = 3; // in a row

const sourceOf = (event) => (graph.sources.length > 1 ? [" ", element("cite", {}, graph.sources[events[event].source].name)] : []);

function quoteOf(mention, state, isDisputed) {
  const { when, basis } = dateOf(mention, state);
  const date = when && basis !== "derived" ? [" ", element("span", { class: isDisputed ? "whole disputed" : "whole" }, when)] : [];
  return element("span", { class: "quote" }, clauseOf(mention), ...sourceOf(mention), ...date);
}

/** A row's words: its own clause, and under that those of its other mentions. */
function tellingOf(event, state) {
  const [others, inDispute] = [mentionsOf(event, state).slice(1), disputed(event, state)];
  const shown = others.filter((mention, place) => place < MOST_QUOTED || inDispute.includes(mention));
  const { first } = groupOf(event, state);
  const notes = [
    ...(shown.length < others.length ? [`and ${others.length - shown.length} more`] : []),
    ...(first === event ? [] : [`same as ${events[first].name}`]),
  ];
  const quotes = shown.map((mention) => quoteOf(mention, state, inDispute.includes(mention)));
  const rest = notes.map((note) => element("span", { class: "quote" }, note));
  return element("span", { class: "telling" }, clauseOf(event), ...sourceOf(event), ...quotes, ...rest);
}

/** Who took part in the chosen event, and each of its mentions. */
function mentionsGroup(view, choose, split) {
  const { mentions } = groupOf(view.chosen, view);
  const inDispute = disputed(mentions[0], { ...view, all: false });
  const actors = [...new Set(mentions.flatMap((mention) => events[mention].actors))].map((actor) => graph.actors[actor]);
  const who = actors.length ? [element("p", { id: "actors" }, `Actors: ${actors.join(", ")}`)] : [];
  if (mentions.length < 2) return who;
  function entry(mention) {
    const { id, name, sameness } = events[mention];
    const isYours = view.corrections.some(({ source, target, label }) => label === "join" && [source, target].includes(id));
    const go = button({ class: "go", tabindex: -1 }, () => choose(mention), quoteOf(mention, view, inDispute.includes(mention)), element("small", {}, name));
    const reason = element("span", { class: "reason", "data-basis": isYours ? "known" : "model" }, isYours ? "you" : `model ${sameness}%`);
    const fix = button({ class: "fix", tabindex: -1, "aria-label": `Split off ${name}` }, () => split(mention), "split off");
    return element("li", { "data-event": id }, go, reason, fix);
  }
  const heading = element("h3", {}, `Mentions (${mentions.length})${inDispute.length ? ", which disagree on its date" : ""}`);
  return [...who, element("div", { role: "group", "aria-label": "Mentions", "data-side": "chosen" }, heading, pagedList(mentions, entry, { tabindex: -1 }))];
}
