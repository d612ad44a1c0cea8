// The text, with its events marked.

const MOST_HIGHLIGHTS = 300;

function textView(choose) {
  const box = byId("text");
  const marks = [];
  const marksOf = events.map(() => []);
  const stretches = []; // for each piece: its text node, its offsets, and the events that cover it
  let chosen = null;
  let removed = new Set();
  const headings = new Map(graph.sources.length > 1 ? graph.sources.map((source) => [source.piece, source]) : []);
  for (const [piece, [words, covering]] of graph.pieces.entries()) {
    if (headings.has(piece)) box.append(element("h3", {}, headings.get(piece).title));
    const [node, from] = [document.createTextNode(words), stretches.at(-1)?.to ?? 0];
    stretches.push({ node, from, to: from + words.length, covering });
    if (covering.length === 0) {
      box.append(node);
      continue;
    }
    const [innermost] = covering;
    const mark = element("mark", { role: "button", "aria-pressed": false, title: events[innermost].name }, node);
    mark.dataset.status = events[innermost].status;
    mark.classList.toggle("nested", covering.length > 1);
    // Where events share words, each click takes the next one outwards, and the last lets go.
    mark.addEventListener("click", () => {
      const kept = covering.filter((event) => !removed.has(event));
      choose(kept[kept.indexOf(chosen) + 1] ?? null);
    });
    marks.push({ mark, covering });
    for (const event of covering) marksOf[event].push(mark);
    box.append(mark);
  }
  const moveStop = rove(box, () => marks.map(({ mark }) => mark));
  const colour = colouring(box, (event) => marksOf[event]);
  const unmarkRemoved = whenChanged(({ corrections }) => [corrections], ({ corrections }) => {
    ({ removed } = effectsOf(corrections));
    for (const { mark, covering } of marks) mark.classList.toggle("removed", covering.every((event) => removed.has(event)));
  });

  /** The index of the first stretch that reaches `offset`. */
  function stretchAt(offset) {
    let [low, high] = [0, stretches.length - 1];
    while (low < high) {
      const middle = (low + high) >> 1;
      [low, high] = stretches[middle].to < offset ? [middle + 1, high] : [low, middle];
    }
    return low;
  }

  function rangeOf({ start, end }) {
    const [first, last, range] = [stretches[stretchAt(start + 1)], stretches[stretchAt(end)], document.createRange()];
    range.setStart(first.node, start - first.from);
    range.setEnd(last.node, end - last.from);
    return range;
  }

  return {
    words: graph.pieces.map(([words]) => words).join(""),
    draw(view) {
      for (const mark of marksOf[chosen] ?? []) mark.setAttribute("aria-pressed", false);
      chosen = view.chosen;
      for (const mark of marksOf[chosen] ?? []) mark.setAttribute("aria-pressed", true);
      unmarkRemoved(view);
      colour(view);
    },
    show(event, evenInFocus) {
      const [mark] = marksOf[event];
      if (!mark || (!evenInFocus && box.contains(document.activeElement))) return;
      moveStop(mark);
      reveal(mark, box);
    },
    eventsNear: (offset, reach) =>
      stretches.slice(stretchAt(offset - reach), stretchAt(offset + reach) + 1).flatMap(({ from, to, covering }) => covering.map((event) => ({ event, from, to }))),
    highlight: (hits) => CSS.highlights?.set("found", new Highlight(...hits.slice(0, MOST_HIGHLIGHTS).map(rangeOf))),
    showWords(hit) {
      CSS.highlights?.get("found").add(rangeOf(hit));
      reveal(rangeOf(hit), box);
    },
  };
}
