// Plays the games one after another, under the controls and the keys.
import { redrawWhenChanged } from "player/canvas.js";
import { clamp, data, element } from "player/dom.js";
import { frameLoop } from "player/frames.js";
import { bindShortcuts } from "player/shortcuts.js";
import { showChampions } from "replay/networks.js";
import { gameLabel, showResult } from "replay/result.js";
import { loadScene, showTick } from "replay/scene.js";

const REST_S = 1.2; // on the last tick, before the next game
const { games, tickHz } = data;
let place = 0; // in `games`
let scene = null; // of that game, once it is unpacked
let tick = 0; // with a fraction during play
let restedS = 0;
let playing = false;

function draw() {
  if (!scene) return;
  const whole = Math.floor(tick);
  showTick(scene, whole);
  element("scrub").value = whole;
  element("clock").textContent = `${whole} / ${games[place].ticks}`;
}

async function show(wanted) {
  [place, scene] = [(wanted + games.length) % games.length, null];
  const game = games[place];
  const loaded = await loadScene(game);
  if (game !== games[place]) return; // A later skip has overtaken this one.
  [scene, tick, restedS] = [loaded, 0, 0];
  element("games").value = place;
  element("scrub").max = game.ticks;
  showResult(game);
  showChampions(game.generation);
  draw();
}

function advance(passedS) {
  if (!scene) return;
  const { ticks } = games[place];
  tick = Math.min(tick + passedS * tickHz * element("speed").value, ticks);
  draw();
  if (tick === ticks) restedS += passedS;
  if (restedS > REST_S) show(place + 1);
}

const startFrames = frameLoop(() => playing, advance);

function setPlaying(wanted) {
  playing = wanted;
  element("play").textContent = playing ? "Pause" : "Play";
  startFrames();
}

function seek(wanted) {
  setPlaying(false);
  [tick, restedS] = [clamp(wanted, 0, games[place].ticks), 0];
  draw();
}

const togglePlay = () => setPlaying(!playing);
const next = () => show(place + 1);
const previous = () => show(place - 1);

bindShortcuts({
  Space: next,
  n: next,
  "Shift+n": previous,
  p: togglePlay,
  ArrowLeft: () => seek(Math.floor(tick) - 1),
  ArrowRight: () => seek(Math.floor(tick) + 1),
});
element("play").onclick = togglePlay;
element("next").onclick = next;
element("previous").onclick = previous;
element("games").append(...games.map((game, index) => new Option(gameLabel(game), index)));
element("games").onchange = ({ target }) => show(Number(target.value));
element("scrub").oninput = ({ target }) => seek(Number(target.value));
redrawWhenChanged(element("arena"), draw);
show(0);
setPlaying(!matchMedia("(prefers-reduced-motion: reduce)").matches);
