// The lanes of the timeline: which an episode has, and how each is painted.
import { colour } from "player/canvas.js";
import { heroStateText, moveText } from "viewer/wording.js";

const MOVE_COLOURS = 8;
const STAGGER_COLOURS = 4;
const SHORTEST_LABEL = 3; // letters
const HATCH_PX = 7;
const FIGHT_COLUMNS = ["boss_anim_id", "hero_anim_id", "hero_hp_frac", "taken", "dist_to_boss"];

/** Each stretch of equal values, as { value, start, stop }. */
function runsOf(values) {
  const runs = [];
  values.forEach((value, step) => {
    if (runs.length && runs.at(-1).value === value) runs.at(-1).stop++;
    else runs.push({ value, start: step, stop: step + 1 });
  });
  return runs;
}

/** Neighbouring runs always differ in colour, and a value keeps one colour wherever it can. */
function withDistinctColours(runs) {
  const neighbours = new Map(runs.map(({ value }) => [value, []]));
  for (const [index, { value }] of runs.slice(1).entries()) {
    neighbours.get(value).push(runs[index].value);
    neighbours.get(runs[index].value).push(value);
  }
  const usual = new Map();
  for (const [value, others] of neighbours) {
    // Starting each search elsewhere spreads the values over all the colours.
    const choices = Array.from({ length: MOVE_COLOURS }, (_, x) => (x + usual.size) % MOVE_COLOURS);
    const clashes = choices.map((x) => others.filter((other) => usual.get(other) === x).length);
    usual.set(value, choices[clashes.indexOf(Math.min(...clashes))]);
  }
  let before = null;
  return runs.map((run) => {
    before = (usual.get(run.value) + (usual.get(run.value) === before)) % MOVE_COLOURS;
    return { ...run, fill: `move-${before}` };
  });
}

function hatch({ pen, height }, left, right) {
  pen.save();
  pen.beginPath();
  pen.rect(left, 0, right - left, height);
  pen.clip();
  pen.beginPath();
  for (let x = Math.floor((left - height) / HATCH_PX) * HATCH_PX; x < right; x += HATCH_PX) {
    pen.moveTo(x, height);
    pen.lineTo(x + height, 0);
  }
  Object.assign(pen, { strokeStyle: colour("grey"), lineWidth: 1 });
  pen.stroke();
  pen.restore();
}

/** `labels(value)` gives texts from the longest, and the first that fits is written. */
function paintRuns(sheet, runs, labels = () => []) {
  const { pen, width, height, xOf } = sheet;
  for (const { value, start, stop, fill } of runs) {
    const [left, right] = [Math.max(xOf(start), 0), Math.min(xOf(stop), width)];
    if (right < 0 || left > width) continue;
    if (value === null) hatch(sheet, left, Math.max(right, left + 2));
    if (value === null || !fill) continue;
    pen.fillStyle = colour(fill);
    pen.fillRect(left, 0, Math.max(right - left - 0.5, 1.5), height);
    const fits = (text) => pen.measureText(text).width < right - left - 6;
    const label = right - left > 16 && labels(value).find(fits);
    pen.fillStyle = colour(fill.startsWith("move") ? "ink" : "paper");
    if (label) pen.fillText(label, left + 3, height / 2 + 1);
  }
}

function paintLine({ pen, height, xOf, first, last }, values, [low, high], stroke) {
  pen.beginPath();
  for (let step = first; step <= last; step++) {
    if (values[step] === null) continue;
    const share = Math.min(Math.max((values[step] - low) / (high - low || 1), 0), 1);
    const y = height - 2 - share * (height - 4);
    if (step === first || values[step - 1] === null) pen.moveTo(xOf(step), y);
    else pen.lineTo(xOf(step), y);
    pen.lineTo(xOf(step + 1), y);
  }
  Object.assign(pen, { strokeStyle: colour(stroke), lineWidth: 1.5, lineJoin: "round" });
  pen.stroke();
}

function blocks(runs, labels) {
  return { kind: "blocks", paint: (sheet) => paintRuns(sheet, runs, labels) };
}

function marks(values, fill, labels) {
  const runs = runsOf(values).map((run) => ({ ...run, fill: run.value && fill }));
  return { ...blocks(runs, labels), kind: "marks" };
}

function line(values, stroke, range, scale) {
  const gaps = runsOf(values.map((value) => (value === null ? null : ""))); // hatched
  const paint = (sheet) => {
    paintRuns(sheet, gaps);
    paintLine(sheet, values, range, stroke);
  };
  return { kind: "line", scale, paint };
}

const shareLine = (values, stroke) => line(values, stroke, [0, 1], "0 to 100%");

/** Flagged steps may be misread, so they do not stretch the scale. */
function fittedLine(values, stroke, flagged) {
  const trusted = values.filter((value, step) => value !== null && !flagged[step]);
  const range = (trusted.length ? trusted : values).reduce(
    ([low, high], value) => [Math.min(low, value), Math.max(high, value)],
    [0, 0],
  );
  const scale = range.some(Boolean) ? range.map((x) => +x.toPrecision(3)).join(" to ") : "always 0";
  return line(values, stroke, range, scale);
}

/** The colour's name for each state of the hero that has one. */
export function heroFills({ boss }) {
  const staggers = Object.entries(boss.hero.staggers).sort(([, a], [, b]) => a.lock_s - b.lock_s);
  const fills = staggers.map(([name], place) => [name, `stagger-${place % STAGGER_COLOURS}`]);
  return new Map([["roll", "roll"], ...fills]);
}

/** The text, and then less and less of it. */
function shortenings(text) {
  const lengths = [...Array(text.length).keys()].slice(SHORTEST_LABEL, -1).toReversed();
  return [text, ...lengths.map((length) => `${text.slice(0, length).trimEnd()}…`)];
}

function moveLane(values, recording) {
  const labels = (id) => [moveText(recording, id), ...shortenings(recording.moveName(id) ?? "")];
  return blocks(withDistinctColours(runsOf(values)), labels);
}

function heroLane(values, recording) {
  const fills = heroFills(recording);
  const runs = runsOf(values).map((run) => ({ ...run, fill: fills.get(run.value) }));
  return blocks(runs, (heroState) => [heroStateText(heroState), heroState]);
}

function actionLane(values) {
  const runs = withDistinctColours(runsOf(values.map((actions) => actions?.join(", ") ?? null)));
  return blocks(
    runs.map((run) => (run.value ? run : { ...run, fill: null })),
    (text) => [text],
  );
}

const fitted =
  (stroke) =>
  (values, { columns }) =>
    fittedLine(values, stroke, columns.flagged);

// A fight shows its `usual` lanes even if they were not recorded, so that the gap is seen.
const LANES = [
  { column: "boss_anim_id", label: "Boss move", usual: true, build: moveLane },
  { column: "hero", label: "Hero", usual: true, build: heroLane },
  { column: "dodge", label: "Dodge key", usual: true, build: (values) => marks(values, "roll") },
  { column: "actions", label: "Actions", build: actionLane },
  { column: "taken", label: "Hit taken", usual: true, build: (x) => marks(x, "hit", (y) => [y]) },
  { column: "dealt", label: "Hit dealt", build: (x) => marks(x, "hero", (y) => [y]) },
  { column: "hero_hp_frac", label: "Hero HP", usual: true, build: (x) => shareLine(x, "hero") },
  { column: "boss_hp_frac", label: "Boss HP", usual: true, build: (x) => shareLine(x, "boss") },
  { column: "dist_to_boss", label: "Distance", usual: true, build: fitted("muted") },
  { column: "reward", label: "Reward", build: fitted("muted") },
  { column: "e3b_bonus", label: "E3B bonus", build: fitted("roll") },
  { column: "model_bonus", label: "Model bonus", build: fitted("boss") },
  { column: "flagged", label: "Flags", build: (values) => marks(values, "flag") },
];

export const isFight = (recording) => recording.has(...FIGHT_COLUMNS);

/** Each has a `column`, `label`, `kind`, `paint(sheet)` and perhaps the text of its `scale`. */
export function lanesOf(recording) {
  return LANES.flatMap(({ column, label, usual, build }) => {
    const values = recording.columns[column];
    if (recording.has(column)) return { column, label, ...build(values, recording) };
    return usual && isFight(recording) ? { column, label, ...marks(values), kind: "absent" } : [];
  });
}
