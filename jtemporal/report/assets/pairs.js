// Every pair of events as a cell of a grid, which fills up during the replay.

const MOST_CELLS = 400; // along a side; beyond that, pairs share cells

function pairsView() {
  const canvas = byId("pairs");
  const size = Math.max(1, Math.min(graph.events.length, MOST_CELLS));
  const cell = (event) => Math.floor((event * size) / graph.events.length);
  canvas.width = canvas.height = size;
  const context = canvas.getContext("2d");

  function palette() {
    const style = getComputedStyle(canvas);
    const channels = (side) => style.getPropertyValue(`--${side}`).match(/\w\w/g).map((hex) => parseInt(hex, 16));
    return Object.fromEntries(Object.keys(SIDES).map((side) => [side, channels(side)]));
  }

  return {
    draw({ shown, chosen }) {
      const image = context.createImageData(size, size);
      const colours = palette();
      function paint(relation, event, other) {
        const at = 4 * (cell(event) * size + cell(other));
        image.data.set(colours[standing(relation, event).side], at);
        image.data[at + 3] = chosen === null ? 200 : cell(chosen) === cell(event) ? 255 : 80;
      }
      for (const relation of shown) {
        paint(relation, graph.source[relation], graph.target[relation]);
        paint(relation, graph.target[relation], graph.source[relation]);
      }
      context.putImageData(image, 0, 0);
      const [count, total] = [shown.length, graph.label.length].map((number) => number.toLocaleString("en"));
      byId("shown").textContent = `${count} of ${total} shown`;
    },
  };
}
