// Play, pause, step and scrub through the rounds in which the relations were inserted.

const TICK_MS = 450;
const MOST_TICKS = 60; // with more rounds than this, playing takes several at a time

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

  function entry([source, target], view) {
    const found = standing(source, target, view);
    const [first, second] = [source, target].map((event) => element("bdi", {}, `${events[event].clause[1]} (${events[event].name})`));
    const go = button({ class: "go" }, () => choose(source), first, " ", element("em", {}, LABELS[found.label].phrase), " ", second);
    return element("li", {}, go, reasonFor(found, source, target, view));
  }

  /** What the corrections settle is there from the start, and belongs to no round. */
  const listRound = whenChanged(({ pairs, round, least, corrections }) => [pairs, round, least, corrections], (view) => {
    if (!view.pairs) return;
    const [start, end] = [graph.rounds[view.round - 1]?.end ?? 0, graph.rounds[view.round].end];
    const all = relatedPairs(view).map((pair) => ({ pair, ...standing(...pair, view) }));
    const inStep = all.filter(({ relation }) => relation >= start && relation < end);
    const added = inStep.filter(({ hiddenBy }) => !hiddenBy);
    const hidden = inStep.length - added.length;
    const [shown, total] = [all.filter(({ hiddenBy }) => !hiddenBy), all].map(({ length }) => length.toLocaleString("en"));
    byId("shown").textContent = `${shown} of ${total} relations shown. This step added ${added.length.toLocaleString("en")}`
      + (hidden ? `, and ${hidden.toLocaleString("en")} that the confidence slider hides.` : ".");
    byId("added").replaceChildren(pagedList(added, ({ pair }) => entry(pair, view)));
  });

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
