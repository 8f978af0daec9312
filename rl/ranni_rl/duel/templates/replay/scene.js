// One game's tracks, and a tick of it on the canvas and the health bars.
import { freshPen } from "player/canvas.js";
import { data, element, fillBar } from "player/dom.js";
import { unpackTracks } from "player/tracks.js";

export const SIDES = ["tarnished", "margit"];
const HURT_TICKS = 4;
const { rules, weapons, colours } = data;

export async function loadScene(game) {
  const tracks = await unpackTracks(game.frames, game.ticks + 1);
  const take = (...names) => Object.fromEntries(names.map((name) => [name, tracks.shift()]));
  return {
    tarnished: take("x", "y", "angle", "health"),
    margit: take("x", "y", "angle", "health"),
    invulnerable: tracks.shift(),
    blows: weapons.map(() => take("x", "y", "angle", "active")),
  };
}

function box(pen, colour, ...bounds) {
  pen.fillStyle = colour;
  pen.fillRect(...bounds);
}

function posed(pen, pose, tick, paint) {
  pen.save();
  pen.translate(pose.x[tick], pose.y[tick]);
  pen.rotate((pose.angle[tick] * Math.PI) / 180);
  paint();
  pen.restore();
}

function paintFighter(pen, scene, side, tick) {
  const [fighter, { size }] = [scene[side], rules[side]];
  const hurt = fighter.health[tick] < fighter.health[Math.max(tick - HURT_TICKS, 0)];
  posed(pen, fighter, tick, () => {
    pen.globalAlpha = side === "tarnished" && scene.invulnerable[tick] ? 0.35 : 0.9;
    box(pen, hurt ? colours.hurt : colours[side], -size / 2, -size / 2, size, size);
    box(pen, colours.pit, size * 0.23, -size * 0.3, size / 7, size * 0.6);
  });
}

export function showTick(scene, tick) {
  const { width, height, border } = rules;
  const { pen, ...canvas } = freshPen(element("arena"));
  pen.scale(canvas.width / width, canvas.height / height);
  box(pen, colours.wall, 0, 0, width, height);
  box(pen, colours.pit, border, 0, width - 2 * border, height);
  box(pen, colours.floor, border, border, width - 2 * border, height - 2 * border);
  for (const side of SIDES.toReversed()) {
    const [left, full] = [scene[side].health[tick], rules[side].health];
    paintFighter(pen, scene, side, tick);
    fillBar(element(`${side}-bar`), left / full);
    element(`${side}-hp`).textContent = `${left} / ${full}`;
  }
  for (const [slot, { length, width }] of weapons.entries()) {
    const paint = () => box(pen, colours.blade, -length / 2, -width / 2, length, width);
    if (scene.blows[slot].active[tick]) posed(pen, scene.blows[slot], tick, paint);
  }
}
