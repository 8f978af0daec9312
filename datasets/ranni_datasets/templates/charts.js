// <chart-group> draws the specs in its JSON, or those given to `show`, under one legend.
// Pointing, touching or the arrow keys read a chart's values, and the legend hides a series.

const PALETTE = ["blue", "orange", "green", "purple", "teal", "red", "grey"];
const DARK = matchMedia("screen and (prefers-color-scheme: dark)");

Chart.defaults.font.family = getComputedStyle(document.body).fontFamily;

function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

/** Give each series without a colour the one of its label, or else the next that is free. */
function assignColours(specs) {
  const series = specs.flatMap((spec) => spec.series);
  const free = PALETTE.filter((colour) => !series.some((other) => other.colour === colour));
  const colours = free.length ? free : PALETTE;
  const labels = [...new Set(series.filter(({ colour }) => !colour).map(({ label }) => label))];
  for (const one of series) one.colour ??= colours[labels.indexOf(one.label) % colours.length];
}

/** One for each label. There are none where each chart's title or axis says it all. */
function legendKeys(specs) {
  if (specs.every((spec) => spec.series.length + spec.marks.length <= 1)) return [];
  const keys = specs.flatMap((spec) => [
    ...spec.series.map((series) => (hasNames(spec) ? { ...series, style: "bars" } : series)),
    ...spec.marks.map((mark) => ({ ...mark, style: mark.to === null ? "rule" : "span" })),
  ]);
  return [...new Map(keys.filter(({ label }) => label).map((key) => [key.label, key])).values()];
}

/** Show the values at `x`, as pointing there would, and return them in words. */
function readAt(chart, spec, x) {
  const found = spec.series
    .map(({ points }, datasetIndex) => ({
      datasetIndex,
      index: points.findIndex((point) => point.x === x && point.y !== null),
    }))
    .filter(({ datasetIndex, index }) => index >= 0 && chart.isDatasetVisible(datasetIndex));
  chart.setActiveElements(found);
  chart.tooltip.setActiveElements(found, { x: 0, y: 0 });
  chart.update();
  const values = found.map(({ datasetIndex, index }) => {
    const { label, points } = spec.series[datasetIndex];
    return valueText(spec, label, points[index]);
  });
  return x === null ? "" : [placeText(spec, x), ...values].join(". ");
}

function followKeys(canvas, spec, spoken) {
  const places = [...new Set(allPoints(spec).map(({ x }) => x))].filter((x) => x !== null);
  if (!hasNames(spec)) places.sort((a, b) => a - b);
  const read = (x) => (spoken.textContent = readAt(Chart.getChart(canvas), spec, x));
  let at = -1;
  canvas.addEventListener("blur", () => read(null));
  canvas.addEventListener("keydown", (event) => {
    const stride = event.shiftKey ? 10 : 1;
    const moves = { ArrowLeft: at - stride, ArrowRight: at + stride, Home: 0, End: Infinity };
    if (hasNames(spec)) Object.assign(moves, { ArrowUp: at - 1, ArrowDown: at + 1 });
    if (event.key === "Escape") read(null);
    if (!(event.key in moves) || event.altKey || event.metaKey || !places.length) return;
    event.preventDefault();
    event.stopPropagation();
    at = Math.max(0, Math.min(moves[event.key], places.length - 1));
    read(places[at]);
  });
}

function figure(spec) {
  const subject = [spec.title, `${spec.y_label} by ${spec.x_label}`].filter(Boolean).join(": ");
  const ariaLabel = `${subject}. The arrow keys read the values.`;
  const canvas = make("canvas", { tabIndex: 0, role: "img", ariaLabel });
  const plot = make("div", { className: "plot" }, canvas);
  if (hasNames(spec)) {
    const rows = new Set(allPoints(spec).map(({ x }) => x)).size;
    plot.style.height = `${4 + rows * Math.max(2.2, spec.stacked ? 1 : spec.series.length)}rem`;
  }
  if (spec.to_scale) plot.style.height = "min(36rem, 80vw)";
  const spoken = make("span", { className: "unseen", role: "status" });
  followKeys(canvas, spec, spoken);
  const caption = make("figcaption", { hidden: !spec.title }, spec.title);
  return make("figure", {}, caption, plot, spoken);
}

class ChartGroup extends HTMLElement {
  #specs = [];
  #charts = [];
  #hidden = new Set();

  connectedCallback() {
    const source = this.querySelector("script");
    if (source) this.show(JSON.parse(source.textContent));
  }

  show(specs) {
    this.#specs = structuredClone(specs);
    assignColours(this.#specs);
    const keys = legendKeys(this.#specs).map((key) => this.#legendButton(key));
    this.replaceChildren(
      make("div", { className: "legend" }, ...keys),
      make("div", { className: "grid" }, ...this.#specs.map(figure)),
    );
    this.draw();
  }

  draw() {
    for (const chart of this.#charts) chart.destroy();
    this.#charts = [...this.querySelectorAll("canvas")].map(
      (canvas, index) => new Chart(canvas, chartConfig(this.#specs[index], this.#hidden)),
    );
  }

  #legendButton({ label, style, colour }) {
    const button = make(
      "button",
      { className: style, ariaPressed: !this.#hidden.has(label) },
      label,
    );
    button.style.setProperty("--key", `var(--${colour})`);
    button.addEventListener("click", () => {
      if (!this.#hidden.delete(label)) this.#hidden.add(label);
      button.ariaPressed = !this.#hidden.has(label);
      this.draw();
    });
    return button;
  }
}

customElements.define("chart-group", ChartGroup);
DARK.addEventListener("change", () => {
  for (const group of document.querySelectorAll("chart-group")) group.draw();
});
