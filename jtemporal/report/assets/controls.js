// Building elements, and moving among them by keyboard.

const byId = (id) => document.getElementById(id);

/** Children that are strings become text nodes, never markup. */
function element(tag, attributes, ...children) {
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

/** Makes `items` one tab stop, with the arrow keys moving within it. Returns a function that moves the stop. */
function rove(items) {
  let stop = items[0];
  function moveStop(item) {
    stop.tabIndex = -1;
    stop = item;
    stop.tabIndex = 0;
  }
  items.forEach((item, index) => {
    item.tabIndex = index === 0 ? 0 : -1;
    item.addEventListener("focus", () => moveStop(item));
    item.addEventListener("keydown", (press) => {
      if (press.altKey || press.ctrlKey || press.metaKey) return;
      const by = {
        ArrowRight: 1, ArrowDown: 1, PageDown: 10, End: Infinity,
        ArrowLeft: -1, ArrowUp: -1, PageUp: -10, Home: -Infinity,
      }[press.key];
      if (by) items[Math.max(0, Math.min(items.length - 1, index + by))].focus();
      else if (press.key === "Enter" || press.key === " ") item.click();
      else return;
      press.preventDefault();
    });
  });
  return moveStop;
}

/** Scrolls `box` alone: scrollIntoView would also move the notebook around the page. */
function reveal(item, box) {
  if (box.contains(document.activeElement)) return; // what the user is working in stays where it is
  const inner = item.getBoundingClientRect();
  const outer = box.getBoundingClientRect();
  const margin = outer.height / 4;
  if (inner.top < outer.top + margin || inner.bottom > outer.bottom - margin) {
    box.scrollTop += inner.top - outer.top - (outer.height - inner.height) / 2;
  }
}
