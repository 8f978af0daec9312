"use strict";
const element = (id) => document.getElementById(id);
const { rules, weapons, colours, tickHz, terms, generations, games } = JSON.parse(element("data").textContent);
const SIDES = ["tarnished", "margit"];
const HURT_TICKS = 4;
const REST_MS = 1200; // on the last frame, before the next game
const SCALE = 1600 / Math.max(rules.width, rules.height);
const canvas = element("arena");
const pen = canvas.getContext("2d");
const titled = (name) => name[0].toUpperCase() + name.slice(1);

let place = 0, scene = null, tick = 0, playing = true, restedMs = 0;

async function unpack(game) {
  const packed = Uint8Array.from(atob(game.frames), (letter) => letter.charCodeAt(0));
  const stream = new Blob([packed]).stream().pipeThrough(new DecompressionStream("deflate"));
  const changes = new Int32Array(await new Response(stream).arrayBuffer());
  let read = 0;
  const track = () => {
    let value = 0;
    return changes.slice(read, (read += game.ticks + 1)).map((change) => (value += change));
  };
  const tracks = (...names) => Object.fromEntries(names.map((name) => [name, track()]));
  return {
    tarnished: tracks("x", "y", "angle", "health"),
    margit: tracks("x", "y", "angle", "health"),
    invulnerable: track(),
    blows: weapons.map(() => tracks("x", "y", "angle", "active")),
  };
}

async function show(wanted) {
  const game = games[(place = (wanted + games.length) % games.length)];
  scene = null;
  const unpacked = await unpack(game);
  if (game !== games[place]) return; // A later skip has overtaken this one.
  [scene, tick, restedMs] = [unpacked, 0, 0];
  element("games").value = place;
  element("scrub").max = game.ticks;
  element("result").textContent = `Generation ${game.generation}, game ${game.game}. ${ending(game)}.`;
  listTerms(game);
  draw();
}

function ending(game) {
  if (game.fell) return "The Tarnished falls";
  return game.winner === "draw" ? "A draw" : `${titled(game.winner)} wins`;
}

function listTerms(game) {
  const table = element("terms"), summary = generations[game.generation];
  const add = (label, read, className = "") => {
    const row = Object.assign(table.insertRow(), { className });
    for (const text of [label, ...SIDES.map(read)]) row.insertCell().textContent = text;
  };
  table.replaceChildren();
  add("", titled, "total");
  for (const term of terms) add(term.replace("_", " "), (side) => game[`${side}_${term}`].toFixed(1));
  add("fitness", (side) => game[`${side}_fitness`].toFixed(1), "total");
  for (const name of summary ? ["best", "mean"] : [])
    add(`${name} genome`, (side) => summary[side][`${name}_fitness`].toFixed(1));
}

function posed(pose, at, paint) {
  pen.save();
  pen.translate(pose.x[at], pose.y[at]);
  pen.rotate((pose.angle[at] * Math.PI) / 180);
  paint();
  pen.restore();
}

function box(colour, ...bounds) {
  pen.fillStyle = colour;
  pen.fillRect(...bounds);
}

function drawFighter(side, at) {
  const fighter = scene[side], { size, health } = rules[side];
  const hurt = fighter.health[at] < fighter.health[Math.max(at - HURT_TICKS, 0)];
  posed(fighter, at, () => {
    pen.globalAlpha = side === "tarnished" && scene.invulnerable[at] ? 0.35 : 0.9;
    box(hurt ? colours.hurt : colours[side], -size / 2, -size / 2, size, size);
    box(colours.pit, size * 0.23, -size * 0.3, size / 7, size * 0.6);
  });
  element(`${side}-bar`).value = fighter.health[at];
  element(`${side}-hp`).textContent = `${fighter.health[at]} / ${health}`;
}

function draw() {
  const at = Math.floor(tick), { width, height, border } = rules;
  pen.setTransform(SCALE, 0, 0, SCALE, 0, 0);
  box(colours.wall, 0, 0, width, height);
  box(colours.pit, border, 0, width - 2 * border, height);
  box(colours.floor, border, border, width - 2 * border, height - 2 * border);
  drawFighter("margit", at);
  drawFighter("tarnished", at);
  weapons.forEach((weapon, slot) => {
    const blow = scene.blows[slot], { length, width } = weapon;
    if (blow.active[at]) posed(blow, at, () => box(colours.blade, -length / 2, -width / 2, length, width));
  });
  element("scrub").value = at;
  element("clock").textContent = `${at} / ${games[place].ticks}`;
}

function setPlaying(wanted) {
  playing = wanted;
  element("play").textContent = playing ? "Pause" : "Play";
}

function seek(wanted) {
  setPlaying(false);
  [tick, restedMs] = [Math.min(Math.max(wanted, 0), games[place].ticks), 0];
  if (scene) draw();
}

function animate(thenMs, nowMs) {
  requestAnimationFrame((nextMs) => animate(nowMs, nextMs));
  if (!scene || !playing) return;
  const passedMs = Math.min(nowMs - thenMs, 100), { ticks } = games[place];
  tick = Math.min(tick + (passedMs / 1000) * tickHz * element("speed").value, ticks);
  draw();
  if (tick === ticks && (restedMs += passedMs) > REST_MS) show(place + 1);
}

const KEYS = {
  " ": () => show(place + 1),
  p: () => setPlaying(!playing),
  arrowleft: () => seek(Math.floor(tick) - 1),
  arrowright: () => seek(Math.floor(tick) + 1),
};
document.addEventListener("keydown", (event) => {
  const act = KEYS[event.key.toLowerCase()];
  if (!act || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  act();
});
// Otherwise space would also click whichever button was used last.
document.addEventListener("keyup", (event) => event.key === " " && event.preventDefault());
element("play").onclick = KEYS.p;
element("next").onclick = KEYS[" "];
element("previous").onclick = () => show(place - 1);
element("games").onchange = (event) => show(Number(event.target.value));
element("scrub").oninput = (event) => seek(Number(event.target.value));

games.forEach((game, index) => {
  const side = game.ranked_for, rank = side ? `, ${titled(side)}'s no. ${game[`${side}_rank`]}` : "";
  element("games").add(new Option(`Generation ${game.generation}${rank}: ${ending(game)}`, index));
});
for (const side of SIDES) element(`${side}-bar`).style.accentColor = colours[side];
[canvas.width, canvas.height] = [rules.width * SCALE, rules.height * SCALE];
show(0);
requestAnimationFrame((nowMs) => animate(nowMs, nowMs));
