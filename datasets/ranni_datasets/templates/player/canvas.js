// Canvases that are sharp, and that follow the page's size and colour scheme.
import { make } from "player/dom.js";

const scheme = matchMedia("(prefers-color-scheme: dark)");
const colours = new Map();
scheme.addEventListener("change", () => colours.clear());

/** The present value of the stylesheet's `--name`. */
export function colour(name) {
  if (!colours.has(name)) {
    const probe = document.body.appendChild(make("i", { style: `color: var(--${name})` }));
    colours.set(name, getComputedStyle(probe).color);
    probe.remove();
  }
  return colours.get(name);
}

/** Clear a canvas, and give a pen that draws in CSS pixels. */
export function freshPen(canvas) {
  const { clientWidth: width, clientHeight: height } = canvas;
  canvas.width = Math.round(width * devicePixelRatio);
  canvas.height = Math.round(height * devicePixelRatio);
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  Object.assign(pen, { font: "12px system-ui, sans-serif", textBaseline: "middle" });
  return { pen, width, height };
}

export function redrawWhenChanged(box, draw) {
  new ResizeObserver(() => draw()).observe(box);
  scheme.addEventListener("change", () => draw());
}

/** The smallest of 1, 2, 5, 10, 20 and so on that is at least `rough`. */
export function roundInterval(rough) {
  const power = 10 ** Math.floor(Math.log10(rough));
  return power * [1, 2, 5, 10].find((factor) => factor * power >= rough);
}
