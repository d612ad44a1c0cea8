// Play, pause, step and scrub through the rounds in which the relations were inserted.

const TICK_MS = 450;
const MOST_TICKS = 60; // with more rounds than this, playing takes several at a time

/** The relations from `start` up to `end` that the confidence slider lets through. */
function passing(start, end, least) {
  return Array.from({ length: end - start }, (_, n) => start + n).filter((relation) => graph.percent[relation] >= least);
}

function replayView(goTo, choose) {
  const slider = byId("round");
  const play = byId("play");
  let timer = null;
  slider.max = lastRound;
  const moveBy = (rounds) => goTo(Math.max(0, Math.min(lastRound, slider.valueAsNumber + rounds)));

  function pause() {
    clearInterval(timer);
    timer = null;
    play.setAttribute("aria-label", "Play");
  }

  function start() {
    play.setAttribute("aria-label", "Pause");
    if (slider.valueAsNumber === lastRound) goTo(0);
    timer = setInterval(() => {
      moveBy(Math.ceil(lastRound / MOST_TICKS));
      if (slider.valueAsNumber === lastRound) pause();
    }, TICK_MS);
  }

  function step(rounds) {
    pause();
    moveBy(rounds);
  }

  play.addEventListener("click", () => (timer === null ? start() : pause()));
  byId("back").addEventListener("click", () => step(-1));
  byId("forward").addEventListener("click", () => step(1));
  slider.addEventListener("input", () => step(0));

  function entry(relation) {
    const [source, target] = [graph.source[relation], graph.target[relation]];
    const found = { relation, basis: graph.bases[graph.basis[relation]], percent: graph.percent[relation] };
    const [first, second] = [source, target].map((event) => element("bdi", {}, `${events[event].clause[1]} (${events[event].name})`));
    const phrase = element("em", {}, LABELS[graph.labels[graph.label[relation]]].phrase);
    const go = button({ class: "go" }, () => choose(source), first, " ", phrase, " ", second);
    return element("li", {}, go, reasonFor(found, source, target));
  }

  let listedFor = null;
  function listRound({ round, least }) {
    if (!byId("graph-panel").open || listedFor === `${round} ${least}`) return;
    listedFor = `${round} ${least}`;
    const [start, end] = [graph.rounds[round - 1]?.end ?? 0, graph.rounds[round].end];
    const added = passing(start, end, least);
    const hidden = end - start - added.length;
    const [shown, total] = [passing(0, end, least).length, graph.label.length].map((count) => count.toLocaleString("en"));
    byId("shown").textContent = `${shown} of ${total} relations shown. This step added ${added.length.toLocaleString("en")}`
      + (hidden ? `, and ${hidden.toLocaleString("en")} that the confidence slider hides.` : ".");
    byId("added").replaceChildren(pagedList(added, entry));
  }

  return {
    draw(view) {
      const { round } = view;
      listRound(view);
      slider.value = round;
      byId("round-value").textContent = graph.rounds[round].name;
      slider.setAttribute("aria-valuetext", graph.rounds[round].name);
      // A button that is really disabled would drop the keyboard's focus.
      byId("back").setAttribute("aria-disabled", round === 0);
      byId("forward").setAttribute("aria-disabled", round === lastRound);
    },
  };
}
