// Pairs of events as the cells of a grid, which fills up during the replay.

const MOST_IN_GRID = 40; // events; a longer timeline shows those around the chosen one

function pairsView() {
  const nameOf = (event) => `${events[event].clause[1]} (${events[event].name})`;

  function cell(other, event, view) {
    const found = other === event ? undefined : shownStanding(other, event, view);
    if (!found) return element("td", {});
    const { side, phrase } = LABELS[found.label];
    return element("td", { "data-side": side, class: isSure(found) ? "" : "unsure", title: `${nameOf(other)} ${phrase} ${nameOf(event)}: ${found.percent}%` });
  }

  return {
    draw(view) {
      if (!view.pairs) return;
      const first = Math.max(0, Math.min((view.chosen ?? 0) - MOST_IN_GRID / 2, events.length - MOST_IN_GRID));
      const shown = [...events.keys()].filter((event) => filterOf(event, view) !== "removed").slice(first, first + MOST_IN_GRID);
      const header = (scope) => (event) =>
        element("th", { scope, "aria-current": event === view.chosen }, element("bdi", {}, nameOf(event)));
      const part = events.length > MOST_IN_GRID ? `, for rows ${first + 1} to ${first + shown.length} of ${events.length}` : "";
      byId("pairs").replaceChildren(
        element("caption", {}, `How the event of each column stands to that of each row${part}`),
        element("tr", {}, element("td", { class: "corner" }), ...shown.map(header("col"))),
        ...shown.map((event) => element("tr", {}, header("row")(event), ...shown.map((other) => cell(other, event, view)))),
      );
    },
  };
}
