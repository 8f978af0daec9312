// One episode's steps. Each column is an array with null for unknown.
import { clamp, data } from "player/dom.js";
import { unpackTracks } from "player/tracks.js";

const UNKNOWN = -(2 ** 31);

/** A function through points in rising order, straight between them and level beyond them. */
function through(xs, ys) {
  return (x) => {
    let [low, high] = [0, xs.length - 1];
    while (low < high) {
      const middle = Math.ceil((low + high) / 2);
      if (xs[middle] <= x) low = middle;
      else high = middle - 1;
    }
    if (x <= xs[low] || low === xs.length - 1) return ys[low];
    return ys[low] + ((x - xs[low]) / (xs[low + 1] - xs[low])) * (ys[low + 1] - ys[low]);
  };
}

function decode(name, scale, track) {
  const floats = new Float32Array(track.buffer, track.byteOffset, track.length);
  const read = data.word_columns.includes(name)
    ? (value) => data.word_lists[value]
    : (value, step) => (scale === null ? floats[step] : value / scale);
  return Array.from(track, (value, step) => (value === UNKNOWN ? null : read(value, step)));
}

function heroState(hero, animId) {
  if (animId === null) return null;
  const inside = (ranges) => ranges.some(([low, high]) => low <= animId && animId <= high);
  if (inside(hero.roll_anim_ids)) return "roll";
  return Object.keys(hero.staggers).find((name) => inside(hero.staggers[name].anim_ids)) ?? "";
}

/** Words for each step's damage, "" for none. Videos give only a share of full HP. */
function damageTexts(points, shares) {
  return points.map((hp, step) => {
    if (hp === null && shares[step] === null) return null;
    if (hp > 0) return `${hp} HP`;
    return shares[step] > 0 ? `${+(100 * shares[step]).toFixed(1)}%` : "";
  });
}

/** When each step begins, and when the last one ends. */
function stepEdges(timesS, stepHz) {
  const edges = [];
  for (const timeS of [...timesS, null]) {
    const before = edges.at(-1);
    edges.push(Math.max(timeS ?? (before ?? -1 / stepHz) + 1 / stepHz, before ?? 0));
  }
  // Times are rounded to a millisecond, and a last step needs some width.
  return edges.with(-1, Math.max(edges.at(-1), edges.at(-2) + 0.001));
}

/** Between moments and the video's own clock, over the steps that have frames. */
function filming(videoTimesS) {
  const steps = [...videoTimesS.keys()].filter((step) => videoTimesS[step] !== null);
  if (!steps.length) return null;
  const times = steps.map((step) => videoTimesS[step]);
  const [first, last] = [steps[0], steps.at(-1)];
  return { first, last, timeAt: through(steps, times), momentAt: through(times, steps) };
}

class Recording {
  constructor(episode, known) {
    const blank = new Array(episode.steps).fill(null);
    const columns = Object.fromEntries(data.scales.map(([name]) => [name, known[name] ?? blank]));
    this.episode = episode;
    this.boss = data.bosses[episode.boss];
    this.lastStep = episode.steps - 1;
    this.columns = {
      ...columns,
      hero: columns.hero_anim_id.map((id) => heroState(this.boss.hero, id)),
      taken: damageTexts(columns.damage_taken, columns.damage_taken_frac),
      dealt: damageTexts(columns.damage_dealt, columns.damage_dealt_frac),
      flagged: columns.flags.map((flags) => flags?.join() ?? ""),
    };
    this.recorded = new Set(
      Object.keys(this.columns).filter((name) => this.columns[name].some((x) => x !== null)),
    );
    this.edges = stepEdges(columns.time_s, episode.step_hz);
    this.lengthS = this.edges.at(-1);
    const steps = [...this.edges.keys()];
    this.timeAt = through(steps, this.edges);
    this.momentAt = through(this.edges, steps);
    this.film = filming(columns.video_time_s);
    const { taken, flagged } = this.columns;
    this.events = {
      hit: steps.filter((step) => taken[step]),
      flag: steps.filter((step) => flagged[step] && flagged[step] !== flagged[step - 1]),
    };
  }

  has(...columns) {
    return columns.some((name) => this.recorded.has(name));
  }

  stepAt(timeS) {
    return clamp(Math.floor(this.momentAt(timeS)), 0, this.lastStep);
  }

  /** A move's name, or null if the profile has none for it. */
  moveName(animId) {
    return this.boss.move_names[animId] ?? null;
  }
}

export async function loadRecording(episode) {
  const tracks = await unpackTracks(episode.packed, episode.steps);
  const known = episode.columns.map((place, index) => {
    const [name, scale] = data.scales[place];
    return [name, decode(name, scale, tracks[index])];
  });
  return new Recording(episode, Object.fromEntries(known));
}
