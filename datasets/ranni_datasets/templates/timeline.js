// One episode's timeline on a canvas, kept in step with its video.
const UNKNOWN = -(2 ** 31);
const LEFT_PX = 84;
const MIN_SPAN_S = 1;
const [BLUE, RED, GREEN, AMBER, INK] = ["#2b6cb0", "#d1495b", "#2f9e77", "#dd8b20", "#4a5568"];
const LANES = { "boss move": [4, 34], hero: [42, 22], press: [68, 14], hit: [86, 30], HP: [126, 76], distance: [214, 76], flagged: [296, 10] };
const canvas = element("timeline");
const video = element("video");
let shown = null;
let wantedId = null;

async function unpack(episode) {
  const bytes = Uint8Array.from(atob(data.timelines[episode.episode_id].packed), (c) => c.charCodeAt(0));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  const changes = new Int32Array(await new Response(stream).arrayBuffer());
  return Object.fromEntries(data.scales.map(([name, scale], place) => {
    let value = 0;
    const column = changes.subarray(place * episode.steps, (place + 1) * episode.steps);
    return [name, Array.from(column, (change) => ((value = (value + change) | 0) === UNKNOWN ? null : value / scale))];
  }));
}

function heroState(hero, animId) {
  const inside = (ranges) => ranges.some(([low, high]) => low <= animId && animId <= high);
  if (animId === null) return null;
  if (inside(hero.roll_anim_ids)) return "roll";
  return Object.keys(hero.staggers).find((name) => inside(hero.staggers[name].anim_ids)) ?? "free";
}

function linkOriginal(episode) {
  const link = element("original");
  link.hidden = !/^https?:\/\//.test(episode.source_name);
  // Both YouTube and a browser's own player start at a time given this way.
  if (!link.hidden) link.href = `${episode.source_name.split("#")[0]}#t=${Math.floor(episode.source_start_s ?? 0)}`;
}

async function showEpisode(episode) {
  wantedId = episode.episode_id;
  const rows = await unpack(episode);
  if (wantedId !== episode.episode_id) return;
  rows.hero = rows.hero_anim_id.map((id) => heroState(data.heroes[episode.boss], id));
  const edges = [...rows.time_s, rows.time_s.at(-1) + 1 / episode.step_hz];
  const flags = data.timelines[episode.episode_id].flags;
  shown = { rows, edges, flags, from: 0, to: edges.at(-1), cursor: null };
  element("name").textContent = episode.title ?? episode.source_name;
  linkOriginal(episode);
  element("about").textContent = [
    `${episode.boss}, ${episode.steps} steps at ${episode.step_hz} a second, outcome ${episode.outcome}`,
    episode.source_start_s === null ? "" : `From ${episode.source_start_s.toFixed(1)} s of ${episode.source_name}`,
    episode.channel ? `By ${episode.channel}` : "",
    episode.assumed.length ? `Assumed: ${episode.assumed.join(", ")}` : "",
    ...episode.flags.map((flag) => `Flagged: ${data.reasons[flag] ?? flag}`),
  ].filter(Boolean).join(". ") + ".";
  element("readout").textContent = "";
  video.hidden = !episode.video;
  if (episode.video) video.src = episode.video; else video.pause();
  draw();
}

const toX = (seconds) => LEFT_PX + ((seconds - shown.from) / (shown.to - shown.from)) * (canvas.clientWidth - LEFT_PX);
const toSeconds = (x) => shown.from + ((x - LEFT_PX) / (canvas.clientWidth - LEFT_PX)) * (shown.to - shown.from);
const rowAt = (times, seconds) => Math.max(times.findLastIndex((time) => time !== null && time <= seconds), 0);
const largest = (values, least) => values.reduce((most, value) => Math.max(most, value ?? 0), least);

function drawRuns(pen, lane, values, colourOf, labelOf = String) {
  const [top, height] = LANES[lane];
  for (let start = 0, stop = 1; start < values.length; start = stop++) {
    while (stop < values.length && values[stop] === values[start]) stop++;
    const [left, right] = [Math.max(toX(shown.edges[start]), LEFT_PX), toX(shown.edges[stop])];
    const colour = values[start] === null ? null : colourOf(values[start]);
    if (!colour || right < LEFT_PX || left > canvas.clientWidth) continue;
    pen.fillStyle = colour;
    pen.fillRect(left, top, Math.max(right - left - 0.5, 1), height);
    const label = labelOf(values[start]);
    pen.fillStyle = "#1a202c";
    if (pen.measureText(label).width < right - left - 6) pen.fillText(label, left + 3, top + height / 2);
  }
}

function drawLine(pen, lane, values, most, colour) {
  const [top, height] = LANES[lane];
  pen.strokeStyle = colour;
  pen.beginPath();
  values.forEach((value, row) => {
    const point = [toX(shown.edges[row]), top + height * (1 - Math.min(value / most, 1))];
    if (value !== null) (values[row - 1] ?? null) === null ? pen.moveTo(...point) : pen.lineTo(...point);
  });
  pen.stroke();
}

function drawFrame(pen, farthest) {
  pen.clearRect(0, 0, LEFT_PX, canvas.clientHeight);
  const text = (words, y, colour = INK) => { pen.fillStyle = colour; pen.fillText(words, 0, y); };
  for (const [name, [top, height]] of Object.entries(LANES)) if (name !== "HP") text(name, top + height / 2);
  text("hero HP", LANES.HP[0] + 28, GREEN);
  text("boss HP", LANES.HP[0] + 46, RED);
  text(`0 to ${Math.ceil(farthest)}`, LANES.distance[0] + 54);
  const rough = (shown.to - shown.from) / 10, power = 10 ** Math.floor(Math.log10(rough));
  const tick = power * [1, 2, 5, 10].find((factor) => factor * power >= rough);
  for (let index = Math.ceil(shown.from / tick); index * tick <= shown.to; index++) {
    pen.fillRect(toX(index * tick), 310, 1, 5);
    pen.fillText(`${+(index * tick).toFixed(2)} s`, toX(index * tick) + 3, 321);
  }
  if (shown.cursor !== null && shown.edges[shown.cursor] >= shown.from) pen.fillRect(toX(shown.edges[shown.cursor]), 0, 1, 310);
}

function draw() {
  if (!shown) return;
  const { rows, flags } = shown;
  [canvas.width, canvas.height] = [canvas.clientWidth * devicePixelRatio, canvas.clientHeight * devicePixelRatio];
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  Object.assign(pen, { font: "12px system-ui, sans-serif", textBaseline: "middle", lineWidth: 1.5, fillStyle: "#f7fafc" });
  for (const [top, height] of Object.values(LANES)) pen.fillRect(LEFT_PX, top, canvas.clientWidth, height);
  drawRuns(pen, "boss move", rows.boss_anim_id, (id) => `hsl(${(id * 137.5) % 360} 55% 80%)`);
  drawRuns(pen, "hero", rows.hero, (state) => state !== "free" && (state === "roll" ? "#90cdf4" : "#fbd38d"));
  drawRuns(pen, "press", rows.dodge, (down) => down && BLUE, () => "");
  drawRuns(pen, "hit", rows.damage_taken, (damage) => damage > 0 && RED);
  drawRuns(pen, "flagged", rows.time_s.map((_, row) => row in flags), (flagged) => flagged && AMBER, () => "");
  const farthest = largest(rows.dist_to_boss.filter((_, row) => !(row in flags)), 0) || largest(rows.dist_to_boss, 1);
  drawLine(pen, "HP", rows.boss_hp_frac, 1, RED);
  drawLine(pen, "HP", rows.hero_hp_frac, 1, GREEN);
  drawLine(pen, "distance", rows.dist_to_boss, farthest, INK);
  drawFrame(pen, farthest);
  canvas.dataset.span = (shown.to - shown.from).toFixed(2);
}

function setView(from, span) {
  const whole = shown.edges.at(-1);
  shown.from = Math.min(Math.max(from, 0), whole - span);
  shown.to = shown.from + span;
  draw();
}

function zoom(factor, aboutSeconds = (shown.from + shown.to) / 2) {
  const old = shown.to - shown.from, span = Math.min(Math.max(old * factor, MIN_SPAN_S), shown.edges.at(-1));
  setView(aboutSeconds - ((aboutSeconds - shown.from) * span) / old, span);
}

function point(row) {
  const value = (name, unit = "", scale = 1) => (shown.rows[name][row] === null ? "unknown" : `${+(shown.rows[name][row] * scale).toFixed(2)}${unit}`);
  shown.cursor = row;
  element("readout").textContent = [
    `step ${row} at ${value("time_s", " s")}`, `boss move ${value("boss_anim_id")}`,
    `hero ${shown.rows.hero[row] ?? "unknown"} (${value("hero_anim_id")})`, `distance ${value("dist_to_boss")}`,
    `hero HP ${value("hero_hp_frac", "%", 100)}`, `boss HP ${value("boss_hp_frac", "%", 100)}`,
    shown.rows.dodge[row] ? "dodge pressed" : "", shown.rows.damage_taken[row] ? `hit for ${value("damage_taken")}` : "",
    ...(shown.flags[row] ?? []).map((flag) => data.reasons[flag] ?? flag),
  ].filter(Boolean).join(" · ");
  draw();
}

canvas.onwheel = (event) => { event.preventDefault(); zoom(Math.exp(event.deltaY / 400), toSeconds(event.offsetX)); };
canvas.onpointermove = (event) => {
  if (!shown) return;
  if (event.buttons) setView(shown.from - (toSeconds(event.movementX) - toSeconds(0)), shown.to - shown.from);
  point(rowAt(shown.rows.time_s, toSeconds(event.offsetX)));
};
canvas.onclick = (event) => {
  const seconds = shown.rows.video_time_s[rowAt(shown.rows.time_s, toSeconds(event.offsetX))];
  // Times are rounded to a millisecond, which could otherwise land on the frame before.
  if (!video.hidden && seconds !== null) video.currentTime = seconds + 0.001;
};
video.ontimeupdate = () => {
  if (video.hidden) return;
  const row = rowAt(shown.rows.video_time_s, video.currentTime), seconds = shown.edges[row];
  if (seconds < shown.from || seconds > shown.to) setView(seconds, shown.to - shown.from);
  point(row);
};
element("zoom-in").onclick = () => zoom(0.5);
element("zoom-out").onclick = () => zoom(2);
element("whole").onclick = () => zoom(Infinity);
window.onresize = draw;
