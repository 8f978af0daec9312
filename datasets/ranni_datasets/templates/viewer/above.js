// The fight from above, with +X to the right and +Y up. The camera follows the fighters.
import { colour, freshPen, redrawWhenChanged, roundInterval } from "player/canvas.js";
import { element } from "player/dom.js";
import { heroFills } from "viewer/lanes.js";
import { currentStep, state, watch } from "viewer/state.js";
import { heroStateText, moveText } from "viewer/wording.js";

const RADIUS_PX = { boss: 13, hero: 8 };
const CAMERA_S = 1.5; // It averages over this long, before and after the moment.
const TRAIL_S = 2;
const HIT_SHOWN_S = 0.5;
const CLOSEST_SHARE = 1 / 12; // of the ground's longer side, from the camera's centre to its edge
const MAP_SHARE = 0.24; // of the canvas's width
const FULL_TURN = 2 * Math.PI;
const canvas = element("above");
let ground = null; // { low, size } of all that the fight covers; null if it has no positions

const distance = ([x, y], [otherX, otherY]) => Math.hypot(x - otherX, y - otherY);

function placeAt(who, step) {
  const place = [..."xy"].map((axis) => state.recording.columns[`${who}_${axis}`][step] ?? null);
  return place.includes(null) ? null : place;
}

const placesAt = (step) => ["hero", "boss"].map((who) => placeAt(who, step)).filter(Boolean);

/** Between two steps, it is part of the way from one to the other. */
function poseOf(who) {
  const { columns, episode } = state.recording;
  const [step, share] = [currentStep(), state.moment % 1];
  const [here, next] = [placeAt(who, step), placeAt(who, step + 1)];
  if (!here) return null;
  const place = here.map((value, axis) => value + share * ((next ?? here)[axis] - value));
  const angles = columns[`${who}_angle`];
  // An assumed angle is the game's own number, whose zero and direction are not known.
  if (angles[step] === null || episode.assumed.includes(`${who}_angle`)) return { place };
  const turn = (angles[step + 1] ?? angles[step]) - angles[step];
  return { place, angle: angles[step] + share * Math.atan2(Math.sin(turn), Math.cos(turn)) };
}

function groundOf({ columns, boss }) {
  const steps = [...columns.flagged.keys()];
  const trusted = steps.filter((step) => !columns.flagged[step]).flatMap(placesAt);
  const places = trusted.length ? trusted : steps.flatMap(placesAt);
  if (!places.length) return null;
  const all = [...places, ...(boss.boundary ?? [])];
  const extreme = (pick) => all.reduce((a, b) => [pick(a[0], b[0]), pick(a[1], b[1])]);
  const [low, high] = [extreme(Math.min), extreme(Math.max)];
  return { low, size: high.map((value, axis) => Math.max(value - low[axis], 1)) };
}

/** The centre, and how far from it the picture must reach. It depends only on the moment. */
function camera(poses) {
  const { timeAt, columns } = state.recording;
  const nowS = timeAt(state.moment);
  const [first, last] = [-CAMERA_S, CAMERA_S].map((shift) => state.recording.stepAt(nowS + shift));
  const samples = poses.map(({ place }) => ({ place, weight: 0.1 }));
  for (let step = first; step <= last; step++) {
    const weight = columns.flagged[step] ? 0 : 1 - Math.abs(timeAt(step) - nowS) / CAMERA_S;
    if (weight > 0) samples.push(...placesAt(step).map((place) => ({ place, weight })));
  }
  const total = samples.reduce((sum, { weight }) => sum + weight, 0);
  const mean = (read) => samples.reduce((sum, x) => sum + x.weight * read(x.place), 0) / total;
  const centre = [mean(([x]) => x), mean(([, y]) => y)];
  const reach = Math.max(
    CLOSEST_SHARE * Math.max(...ground.size),
    1.6 * mean((place) => distance(place, centre)),
    ...poses.map(({ place }) => 1.3 * distance(place, centre)),
  );
  return { centre, reach };
}

function trace(pen, points) {
  pen.beginPath();
  for (const point of points) pen.lineTo(...point);
}

function circle(pen, [x, y], radius) {
  pen.beginPath();
  pen.arc(x, y, radius, 0, FULL_TURN);
}

function stroke(pen, name, lineWidth) {
  Object.assign(pen, { strokeStyle: colour(name), lineWidth }).stroke();
}

function fill(pen, name, globalAlpha = 1) {
  Object.assign(pen, { fillStyle: colour(name), globalAlpha }).fill();
  pen.globalAlpha = 1;
}

function write(pen, text, x, y, name = "muted", textAlign = "left") {
  Object.assign(pen, { fillStyle: colour(name), strokeStyle: colour("panel"), textAlign });
  Object.assign(pen, { lineWidth: 4, lineJoin: "round" }).strokeText(text, x, y);
  pen.fillText(text, x, y);
}

function paintBoundary(pen, toScreen, lineWidth) {
  const { boundary } = state.recording.boss;
  if (!boundary) return;
  trace(pen, boundary.map(toScreen));
  pen.closePath();
  stroke(pen, "muted", lineWidth);
}

function paintGround({ pen, width, height, toScreen, scale }) {
  const cell = roundInterval(28 / scale);
  const [cellPx, [originX, originY]] = [cell * scale, toScreen([0, 0])];
  pen.beginPath();
  for (let x = originX % cellPx; x < width; x += cellPx) pen.rect(x, 0, 1, height);
  for (let y = originY % cellPx; y < height; y += cellPx) pen.rect(0, y, width, 1);
  fill(pen, "rule");
  paintBoundary(pen, toScreen, 2);
  write(pen, `A square is ${cell} across`, 8, height - 11);
}

function paintTrail({ pen, toScreen }, who, { place }) {
  const { recording } = state;
  const first = recording.stepAt(recording.timeAt(state.moment) - TRAIL_S);
  const steps = Array.from({ length: currentStep() - first + 1 }, (_, index) => first + index);
  const trusted = steps.filter((step) => !recording.columns.flagged[step]);
  trace(pen, [...trusted.map((step) => placeAt(who, step)).filter(Boolean), place].map(toScreen));
  pen.globalAlpha = 0.4;
  stroke(pen, who, 2);
  pen.globalAlpha = 1;
}

function paintFighter({ pen, toScreen }, who, { place, angle }, body) {
  const [[x, y], radius] = [toScreen(place), RADIUS_PX[who]];
  if (angle !== undefined) {
    const towards = (turn, far) => [
      x + far * Math.cos(angle + turn),
      y - far * Math.sin(angle + turn),
    ];
    trace(pen, [towards(-0.9, radius), towards(0, radius + 13), towards(0.9, radius)]);
    fill(pen, who);
  }
  circle(pen, [x, y], radius);
  fill(pen, body ?? who);
  stroke(pen, who, 2);
}

function paintHit({ pen, toScreen }, { place }) {
  const { events, timeAt, columns } = state.recording;
  const step = events.hit.findLast((step) => step <= state.moment);
  const age = step === undefined ? 1 : (timeAt(state.moment) - timeAt(step)) / HIT_SHOWN_S;
  if (age >= 1) return;
  const [x, y] = toScreen(place);
  circle(pen, [x, y], RADIUS_PX.hero + 7 + 10 * age);
  stroke(pen, "hit", 4 * (1 - age));
  write(pen, `−${columns.taken[step]}`, x, y - 36, "hit", "center");
}

/** The whole ground, in a corner. */
function paintMap({ pen, width, height }, poses) {
  const scale = Math.min((MAP_SHARE * width) / ground.size[0], (0.3 * height) / ground.size[1]);
  const [left, bottom] = [width - 10 - scale * ground.size[0], height - 10];
  const toMap = ([x, y]) => [
    left + scale * (x - ground.low[0]),
    bottom - scale * (y - ground.low[1]),
  ];
  pen.beginPath();
  pen.rect(left - 5, bottom + 5, scale * ground.size[0] + 10, -scale * ground.size[1] - 10);
  fill(pen, "panel");
  stroke(pen, "grey", 1);
  paintBoundary(pen, toMap, 1);
  for (const [who, { place }] of poses) {
    circle(pen, toMap(place), 2.5);
    fill(pen, who);
  }
}

function paintKey({ pen }, poses) {
  const { recording } = state;
  const [move, heroState] = ["boss_anim_id", "hero"].map(
    (x) => recording.columns[x][currentStep()],
  );
  const doing = {
    boss: move !== null && moveText(recording, move),
    hero: heroState && heroStateText(heroState),
  };
  for (const [line, who] of ["boss", "hero"].entries()) {
    const pose = poses.get(who);
    const gap = pose ? pose.angle === undefined && "facing unknown" : "position unknown";
    circle(pen, [13, 14 + 17 * line], 5);
    fill(pen, who);
    write(pen, [who, doing[who], gap].filter(Boolean).join(" · "), 24, 15 + 17 * line);
  }
}

function paint() {
  if (!state.recording || !ground || !canvas.clientWidth) return;
  const sheet = freshPen(canvas);
  const poses = new Map(
    ["boss", "hero"].map((who) => [who, poseOf(who)]).filter(([, pose]) => pose),
  );
  if (poses.size) {
    const { width, height } = sheet;
    const { centre, reach } = camera([...poses.values()]);
    const scale = Math.min(width, height) / 2 / reach;
    const toScreen = ([x, y]) => [
      width / 2 + scale * (x - centre[0]),
      height / 2 - scale * (y - centre[1]),
    ];
    const scene = { ...sheet, scale, toScreen };
    const heroBody = heroFills(state.recording).get(state.recording.columns.hero[currentStep()]);
    paintGround(scene);
    paintMap(sheet, poses);
    for (const [who, pose] of poses) paintTrail(scene, who, pose);
    for (const [who, pose] of poses)
      paintFighter(scene, who, pose, who === "hero" ? heroBody : null);
    if (poses.has("hero")) paintHit(scene, poses.get("hero"));
  }
  paintKey(sheet, poses);
}

watch(["recording"], () => {
  ground = state.recording?.has("hero_x", "boss_x") ? groundOf(state.recording) : null;
  element("ground").hidden = !ground;
});
watch(["recording", "moment"], paint);
redrawWhenChanged(canvas, paint);
