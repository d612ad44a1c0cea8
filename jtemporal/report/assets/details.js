// The chosen event: what comes directly before and after it, then the rest in time order, and last what is unsure.

const HIDDEN_BY = {
  slider: "hidden by the confidence slider",
  replay: "not added yet in the replay",
  quiet: "hidden with the reporting verbs",
  dated: "hidden for having no date",
  minor: "hidden until you choose All mentions",
  actor: "hidden for having other actors",
};

function detailsView(choose, correct, split) {
  const box = byId("details");
  const buttons = () => [...box.querySelectorAll("button")];
  const moveStop = rove(box, buttons);
  let drawnFor = null;

  function entry(other, view) {
    const found = view.relations.get(other);
    const { side, phrase } = LABELS[found.label];
    const how = side === "during" ? [element("em", {}, phrase), " "] : [];
    const go = button({ class: "go", tabindex: -1 }, () => choose(other), ...how, clauseOf(other), " ", element("small", {}, events[other].name));
    const fix = button({ class: "fix", tabindex: -1, "aria-label": `Change the relation to ${events[other].name}` }, () => correct(other, found.label), "change");
    return element("li", { "data-event": events[other].id }, go, reasonFor(found, other, view.chosen, view), fix);
  }

  function group(title, side, others, view, ...notes) {
    if (others.length === 0 && notes.length === 0) return [];
    const heading = element("h3", {}, others.length ? `${title} (${others.length.toLocaleString("en")})` : title);
    const said = notes.map((note) => element("p", { class: "nothing" }, note));
    const list = pagedList(others, (other) => entry(other, view), { tabindex: -1 });
    return [element("div", { role: "group", "aria-label": title, "data-side": side }, heading, list, ...said)];
  }

  /** An empty side is told from one whose relations are hidden, or were never computed. */
  function sideOf(side, view, uncompared) {
    const hiddenBy = (other) => view.relations.get(other).hiddenBy ?? filterOf(other, view);
    const all = [...view.relations.keys()].filter((other) => LABELS[view.relations.get(other).label].side === side);
    const hidden = Object.entries(HIDDEN_BY).flatMap(([cause, words]) => {
      const count = all.filter((other) => hiddenBy(other) === cause).length;
      return count ? [`${counted(count, "event")} ${words}.`] : [];
    });
    const nothing = uncompared ? "None of the events that it was compared with." : "Nothing.";
    const shown = all.filter((other) => !hiddenBy(other));
    const unsure = side === "unclear" ? [] : shown.filter((other) => !isSure(view.relations.get(other)));
    const notes = all.length || side === "unclear" ? hidden : [nothing];
    const sure = shown.filter((other) => side === "unclear" || isSure(view.relations.get(other)));
    return { shown: sure, unsure, notes: unsure.length && !sure.length ? ["Nothing for sure.", ...notes] : notes };
  }

  function groups(view) {
    const uncompared = [...events.keys()].filter((event) => rowFor(event, view) === event).length - effectsOf(view.corrections).removed.size - 1 - view.relations.size;
    const [before, during, after, unclear] = ["before", "during", "after", "unclear"].map((side) => sideOf(side, view, uncompared));
    const [justBefore, justAfter] = [nearest(before.shown, "before", view), nearest(after.shown, "after", view)];
    const beyond = (all, direct) => all.filter((other) => !direct.includes(other));
    const never = `${counted(uncompared, "event")}, ${graph.sources.length > 1 ? "in other documents, " : ""}too far from it in the text or freed by a correction. The order of the rows does not say how they stand to it.`;
    const unsure = before.unsure.length + during.unsure.length + after.unsure.length;
    byId("summary").textContent = `${before.shown.length} before, ${during.shown.length} during, ${after.shown.length} after${unsure ? `, ${unsure} unsure` : ""}`;
    return [
      ...group("Directly before", "before", justBefore, view, ...before.notes),
      ...group("Directly after", "after", justAfter, view, ...after.notes),
      ...group("During", "during", during.shown, view, ...during.notes),
      ...group("Earlier", "before", beyond(before.shown, justBefore), view),
      ...group("Later", "after", beyond(after.shown, justAfter), view),
      ...group("Perhaps earlier", "before", before.unsure, view),
      ...group("Perhaps during", "during", during.unsure, view),
      ...group("Perhaps later", "after", after.unsure, view),
      ...group("Unclear", "unclear", unclear.shown, view, ...unclear.notes),
      ...group("Never compared", "none", [], view, ...(uncompared ? [never] : [])),
    ];
  }

  return {
    draw(view) {
      const heading = byId("details-heading");
      const hadFocus = box.contains(document.activeElement);
      if (view.chosen === null) {
        heading.textContent = "No event is chosen";
        byId("summary").textContent = "";
        box.replaceChildren(element("p", { class: "hint" }, "Choose an event, to see what led up to it and what followed."));
      } else {
        heading.replaceChildren(clauseOf(view.chosen), " ", whenOf(view.chosen, view));
        box.replaceChildren(...mentionsGroup(view, choose, split), ...groups(view));
      }
      const first = buttons().find((each) => !each.hidden);
      moveStop(first);
      if (drawnFor !== view.chosen) box.scrollTop = 0;
      drawnFor = view.chosen;
      if (hadFocus) (first ?? heading).focus({ preventScroll: true });
    },
  };
}
