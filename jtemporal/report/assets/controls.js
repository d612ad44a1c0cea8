// Building elements, and moving among them by keyboard.

const byId = (id) => document.getElementById(id);
const PAGE = 40; // entries of a long list that are built at a time
const MOVES = {
  ArrowRight: 1, ArrowDown: 1, PageDown: 10, End: Infinity,
  ArrowLeft: -1, ArrowUp: -1, PageUp: -10, Home: -Infinity,
};

/** Children that are strings become text nodes, never markup. */
function element(tag, attributes, ...children) {
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

function button(attributes, onClick, ...children) {
  const made = element("button", { type: "button", ...attributes }, ...children);
  made.addEventListener("click", onClick);
  return made;
}

/** A list that builds its entries a page at a time, so that a long one costs no more than a short one. */
function pagedList(items, entryOf, ofMore = {}) {
  const list = element("ul", {});
  const more = button({ class: "more", ...ofMore }, () => addPage().querySelector("button").focus());
  function addPage() {
    const entries = items.slice(list.children.length, list.children.length + PAGE).map(entryOf);
    list.append(...entries);
    more.hidden = list.children.length === items.length;
    more.textContent = `Show more (${(items.length - list.children.length).toLocaleString("en")} left)`;
    return entries[0];
  }
  addPage();
  return element("div", {}, list, more);
}

/** Returns a function that calls `draw` only if one of the view's `inputsOf` has changed since it last did. */
function whenChanged(inputsOf, draw) {
  let drawnFor = null;
  return (view) => {
    const inputs = inputsOf(view);
    if (!drawnFor?.every((value, index) => value === inputs[index])) draw(view);
    drawnFor = inputs;
  };
}

/** Makes a box's items one tab stop, with the arrow keys moving within it. Returns a function that moves the stop. */
function rove(box, itemsOf) {
  let stop = itemsOf()[0];
  function moveStop(item) {
    if (stop) stop.tabIndex = -1;
    stop = item;
    if (stop) stop.tabIndex = 0;
  }
  itemsOf().forEach((item, index) => (item.tabIndex = index === 0 ? 0 : -1));
  box.addEventListener("focusin", ({ target }) => itemsOf().includes(target) && moveStop(target));
  box.addEventListener("keydown", (press) => {
    const shown = itemsOf().filter((item) => !item.hidden);
    const index = shown.indexOf(press.target);
    if (index < 0 || press.altKey || press.ctrlKey || press.metaKey) return;
    if (MOVES[press.key]) shown[Math.max(0, Math.min(shown.length - 1, index + MOVES[press.key]))].focus();
    else if (press.key === "Enter" || press.key === " ") press.target.click();
    else return;
    press.preventDefault();
  });
  return moveStop;
}

/** Scrolls `box` alone: scrollIntoView would also move the notebook around the page. */
function reveal(item, box) {
  const inner = item.getBoundingClientRect();
  const outer = box.getBoundingClientRect();
  const margin = outer.height / 4;
  if (inner.top < outer.top + margin || inner.bottom > outer.bottom - margin) {
    box.scrollTop += inner.top - outer.top - (outer.height - inner.height) / 2;
  }
}

/** Returns a function that colours events by their side of the chosen one, touching only those that change. */
function colouring(box, elementsOf) {
  let coloured = [];
  return (view) => {
    const { chosen, relations } = view;
    for (const each of coloured) {
      delete each.dataset.side;
      each.classList.remove("unsure");
    }
    const wanted = [...relations].filter(([, { hiddenBy }]) => !hiddenBy).map(([event, found]) => [event, LABELS[found.label].side, isSure(found)]);
    if (chosen !== null) wanted.push([rowFor(chosen, view), "chosen", true]);
    coloured = wanted.flatMap(([event, side, sure]) =>
      mentionsOf(event, view).flatMap(elementsOf).map((each) => {
        each.dataset.side = side;
        each.classList.toggle("unsure", !sure);
        return each;
      }));
    box.classList.toggle("choosing", chosen !== null);
  };
}
