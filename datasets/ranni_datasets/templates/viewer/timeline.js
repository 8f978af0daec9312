// The timeline. Lanes are painted when the view changes, and the cursors move over them.
import { colour, freshPen, redrawWhenChanged, roundInterval } from "player/canvas.js";
import { element, make } from "player/dom.js";
import { heroFills, lanesOf } from "viewer/lanes.js";
import { viewOf, viewSpanS } from "viewer/navigation.js";
import { currentStep, state, watch } from "viewer/state.js";
import { heroStateText, moveText } from "viewer/wording.js";

const TICK_PX = 64; // at least, between the axis's labels
const timeline = element("timeline");
let lanes = [];

const shareOfView = (timeS) => (timeS - viewOf()[0]) / viewSpanS();

function laneRow({ column, label, scale, kind, canvas }) {
  const name = make("span", {}, label, make("small", {}, scale ?? ""));
  const absence = kind === "absent" ? [make("em", {}, "not recorded")] : [];
  const track = make("div", {}, canvas, ...absence);
  return make("div", { id: `lane-${column}`, className: `lane ${kind}` }, name, track);
}

function legendEntry(text, fill) {
  const swatch = fill ? { style: `background: var(--${fill})` } : { className: "unknown" };
  return make("li", {}, make("i", swatch), text);
}

function build() {
  const { recording } = state;
  if (!recording) return;
  lanes = lanesOf(recording).map((lane) => ({ ...lane, canvas: make("canvas") }));
  element("lanes").replaceChildren(...lanes.map(laneRow));
  const fills = recording.has("hero") ? [...heroFills(recording)] : [];
  element("legend").replaceChildren(
    ...fills.map(([heroState, fill]) => legendEntry(heroStateText(heroState), fill)),
    legendEntry("unknown"),
  );
  timeline.ariaValueMax = recording.lastStep;
  hover(null);
}

function paintAxis() {
  const { pen, width } = freshPen(element("axis"));
  const [from, to] = viewOf();
  const tickS = roundInterval(((to - from) * TICK_PX) / width);
  pen.fillStyle = colour("muted");
  for (let tick = Math.ceil(from / tickS); tick * tickS <= to; tick++) {
    const [x, label] = [shareOfView(tick * tickS) * width, `${+(tick * tickS).toFixed(4)} s`];
    pen.fillRect(x, 0, 1, 6);
    if (x + 3 + pen.measureText(label).width < width) pen.fillText(label, x + 3, 10);
  }
}

function paintOverview() {
  const { pen, width, height } = freshPen(element("overview-marks"));
  const { events, edges, lengthS } = state.recording;
  for (const [kind, top] of [
    ["hit", 2],
    ["flag", height / 2],
  ]) {
    pen.fillStyle = colour(kind);
    for (const step of events[kind]) {
      pen.fillRect((edges[step] / lengthS) * width, top, 1.5, height / 2 - 2);
    }
  }
  const [from, to] = viewOf();
  element("overview").style.setProperty("--from", from / lengthS);
  element("overview").style.setProperty("--span", (to - from) / lengthS);
}

function paint() {
  const { recording } = state;
  if (!recording || !timeline.clientWidth) return;
  const [from, to] = viewOf();
  const [first, last] = [recording.stepAt(from), recording.stepAt(to)];
  for (const lane of lanes) {
    const sheet = freshPen(lane.canvas);
    const xOf = (step) => ((recording.edges[step] - from) / (to - from)) * sheet.width;
    lane.paint({ ...sheet, xOf, first, last });
  }
  paintAxis();
  paintOverview();
  timeline.dataset.view = `${from.toFixed(2)} ${to.toFixed(2)}`;
}

function placeCursor(cursor, moment) {
  const { timeAt } = state.recording;
  const [share, end] = [moment, Math.floor(moment) + 1].map((x) => shareOfView(timeAt(x)));
  cursor.hidden = end <= 0 || share > 1;
  cursor.style.setProperty("--at", Math.max(share, 0));
  cursor.classList.toggle("late", share > 0.5);
}

function showMoment() {
  if (!state.recording) return;
  const { timeAt, lengthS } = state.recording;
  placeCursor(element("cursor"), state.moment);
  element("overview").style.setProperty("--at", timeAt(state.moment) / lengthS);
  timeline.ariaValueNow = currentStep();
  timeline.ariaValueText = `Step ${currentStep()}, ${timeAt(currentStep()).toFixed(1)} seconds`;
}

/** Mark the step under the pointer, or none. The chosen moment stays where it is. */
export function hover(step) {
  element("hover").hidden = step === null;
  if (step === null) return;
  const { recording } = state;
  const { boss_anim_id: moves, taken } = recording.columns;
  const texts = [
    `${recording.timeAt(step).toFixed(2)} s`,
    moves[step] !== null && moveText(recording, moves[step]),
    taken[step] && `hit for ${taken[step]}`,
  ];
  element("hover").firstElementChild.textContent = texts.filter(Boolean).join(" · ");
  placeCursor(element("hover"), step);
}

watch(["recording"], build);
watch(["recording", "view"], paint);
watch(["recording", "view", "moment"], showMoment);
redrawWhenChanged(element("lanes"), paint);
