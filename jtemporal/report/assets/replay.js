// Play, pause, step and scrub through the rounds in which the relations were inserted.

const TICK_MS = 450;
const MOST_TICKS = 60; // with more rounds than this, playing takes several at a time

function replayView(goTo) {
  const slider = byId("round");
  const play = byId("play");
  let timer = null;
  slider.max = lastRound;
  const moveBy = (rounds) => goTo(Math.max(0, Math.min(lastRound, slider.valueAsNumber + rounds)));

  function pause() {
    clearInterval(timer);
    timer = null;
    play.setAttribute("aria-label", "Play");
    byId("summary").removeAttribute("aria-live");
  }

  function start() {
    play.setAttribute("aria-label", "Pause");
    byId("summary").setAttribute("aria-live", "off");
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

  return {
    draw({ round }) {
      slider.value = round;
      byId("round-value").textContent = `round ${round} of ${lastRound}`;
      slider.setAttribute("aria-valuetext", `round ${round} of ${lastRound}`);
      // A button that is really disabled would drop the keyboard's focus.
      byId("back").setAttribute("aria-disabled", round === 0);
      byId("forward").setAttribute("aria-disabled", round === lastRound);
    },
  };
}
