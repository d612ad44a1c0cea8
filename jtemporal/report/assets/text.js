// The text, with its events marked.

function textView(choose) {
  const box = byId("text");
  const marks = [];
  let chosen = null;
  for (const [words, events] of graph.pieces) {
    if (events.length === 0) {
      box.append(words);
      continue;
    }
    const mark = element("mark", { role: "button" }, words);
    mark.classList.toggle("nested", events.length > 1);
    // Where events share words, each click takes the next one outwards, and the last lets go.
    mark.addEventListener("click", () => choose(events[events.indexOf(chosen) + 1] ?? null));
    marks.push({ mark, events });
    box.append(mark);
  }
  const moveStop = rove(marks.map(({ mark }) => mark));

  return {
    draw(view) {
      chosen = view.chosen;
      for (const { mark, events } of marks) {
        const isChosen = events.includes(chosen);
        mark.dataset.side = sideOf(isChosen ? chosen : events[0], view);
        mark.setAttribute("aria-pressed", isChosen);
        mark.title = [graph.events[events[0]].id, view.related.get(events[0])?.phrase].filter(Boolean).join(": ");
      }
    },
    show(event) {
      const own = marks.find(({ events }) => events.includes(event));
      if (!own || box.contains(document.activeElement)) return;
      moveStop(own.mark);
      reveal(own.mark, box);
    },
  };
}
