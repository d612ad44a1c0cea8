// The text, with its events marked.

function textView(choose) {
  const box = byId("text");
  const marks = [];
  const marksOf = events.map(() => []);
  let chosen = null;
  for (const [words, covering] of graph.pieces) {
    if (covering.length === 0) {
      box.append(words);
      continue;
    }
    const [innermost] = covering;
    const mark = element("mark", { role: "button", "aria-pressed": false, title: events[innermost].name }, words);
    mark.dataset.status = events[innermost].status;
    mark.classList.toggle("nested", covering.length > 1);
    // Where events share words, each click takes the next one outwards, and the last lets go.
    mark.addEventListener("click", () => choose(covering[covering.indexOf(chosen) + 1] ?? null));
    marks.push(mark);
    for (const event of covering) marksOf[event].push(mark);
    box.append(mark);
  }
  const moveStop = rove(box, marks);
  const colour = colouring(box, (event) => marksOf[event]);

  return {
    draw(view) {
      for (const mark of marksOf[chosen] ?? []) mark.setAttribute("aria-pressed", false);
      chosen = view.chosen;
      for (const mark of marksOf[chosen] ?? []) mark.setAttribute("aria-pressed", true);
      colour(view);
    },
    show(event) {
      const [mark] = marksOf[event];
      if (!mark || box.contains(document.activeElement)) return;
      moveStop(mark);
      reveal(mark, box);
    },
  };
}
