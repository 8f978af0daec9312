// The champions' networks, as `champion_wiring` gives them.
import { data, element, make } from "player/dom.js";
import { SIDES } from "replay/scene.js";

// As wide as a phone, so that the text is never scaled down.
const [WIDTH, HEIGHT] = [358, 340];
const [INPUT_X, BUTTON_X] = [102, 262];
const LABELS = {
  input: { dx: -8, "text-anchor": "end" },
  button: { dx: 8 },
  hidden: { dy: -12, "text-anchor": "middle" },
};

function shape(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

function column(kind, names, xAt) {
  const yAt = (place) => (HEIGHT * (place + 0.5)) / names.length;
  return names.map((name, place) => ({ kind, name, x: xAt(place), y: yAt(place) }));
}

function network(side, { hidden, links }) {
  const hiddenX = (place) => INPUT_X + ((BUTTON_X - INPUT_X) * (place + 2)) / (hidden.length + 3);
  const nodes = [
    ...column("input", data.inputs, () => INPUT_X),
    ...column("button", data.buttons[side], () => BUTTON_X),
    ...column("hidden", hidden, hiddenX),
  ];
  const largest = Math.max(...links.map(([, , weight]) => Math.abs(weight))) || 1;
  const lines = links.map(([source, target, weight]) => {
    const [from, to] = [nodes[source], nodes[target]];
    const ends = { x1: from.x, y1: from.y, x2: to.x, y2: to.y };
    const stroke = weight > 0 ? "var(--blue)" : "var(--red)";
    const title = shape("title", {}, `${from.name} to ${to.name}: ${weight}`);
    const thickness = 0.4 + (3 * Math.abs(weight)) / largest;
    return shape("line", { ...ends, stroke, "stroke-width": thickness }, title);
  });
  const labelled = nodes.flatMap(({ kind, name, x, y }) => [
    shape("circle", { cx: x, cy: y, r: 4 }),
    shape("text", { x, y, ...LABELS[kind] }, name),
  ]);
  const summary = `A network of ${links.length} links and ${hidden.length} hidden nodes`;
  const whole = { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": summary };
  return shape("svg", whole, ...lines, ...labelled);
}

export function showChampions(generation) {
  element("champions").textContent = `The champions of generation ${generation}`;
  for (const side of SIDES) {
    const wiring = data.generations[generation]?.[side].champion;
    const absence = "This champion was not stored: an older version played its generation.";
    element(`${side}-network`).replaceChildren(
      wiring ? network(side, wiring) : make("p", { className: "muted" }, absence),
    );
  }
}
