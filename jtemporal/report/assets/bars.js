// The time line: a row and a bar for each event.

function barsView(choose) {
  const box = byId("bars");
  const rows = graph.events.map(({ id, text }, event) => {
    const bar = element("span", { class: "bar" });
    const note = element("span", { class: "note" });
    const name = element("span", { class: "name" }, element("bdi", {}, text), " ", element("small", {}, id));
    const track = element("span", { class: "track" }, bar);
    const row = element("div", { role: "option", title: text }, name, track, note);
    row.addEventListener("click", () => choose(row.getAttribute("aria-selected") === "true" ? null : event));
    box.append(row);
    return { row, bar, note };
  });
  const moveStop = rove(rows.map(({ row }) => row));

  return {
    draw(view) {
      const { spans } = graph.frames.findLast((frame) => frame.round <= view.round);
      const unplaced = view.round === lastRound ? "not placed" : "";
      rows.forEach(({ row, bar, note }, event) => {
        const [start, end] = spans[event] ?? [0, 0];
        const related = view.related.get(event);
        row.dataset.side = sideOf(event, view);
        row.setAttribute("aria-selected", event === view.chosen);
        bar.classList.toggle("unplaced", !spans[event]);
        bar.style.left = `${(100 * start) / (graph.length || 1)}%`;
        bar.style.width = `${(100 * (end - start)) / (graph.length || 1)}%`;
        if (related) note.textContent = `${related.phrase} ${graph.percent[related.relation]}%`;
        else note.textContent = spans[event] ? "" : unplaced;
      });
    },
    show(event) {
      moveStop(rows[event].row);
      reveal(rows[event].row, box);
    },
    focus: (event) => rows[event].row.focus({ preventScroll: true }),
  };
}
