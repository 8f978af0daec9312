// The address holds the state, so that a link, a reload and Back all restore it.
import { clamp, data, element } from "player/dom.js";
import { isOffered, matchingEpisodes } from "viewer/filters.js";
import { fittedView } from "viewer/navigation.js";
import { loadRecording } from "viewer/recording.js";
import { currentStep, LIST_DEFAULTS, state, update, watch } from "viewer/state.js";

const WRITE_EVERY_MS = 350; // Browsers refuse to change the address much more often.
const EPISODES = new Map(data.episodes.map((episode) => [episode.episode_id, episode]));
let knownHash = null; // the address as this script last read or wrote it
let pause = null;
let latestLoad = null;

function stateHash() {
  const fields = new URLSearchParams({ episode: state.episodeId });
  if (currentStep()) fields.set("step", currentStep());
  if (state.view) fields.set("zoom", state.view.map((timeS) => +timeS.toFixed(3)).join("-"));
  for (const [key, usual] of Object.entries(LIST_DEFAULTS)) {
    if (state[key] !== usual) fields.set(key, state[key]);
  }
  return `#${fields}`;
}

/** Returns whether the address changed. One that has not been opened yet is left alone. */
function write(method = "replaceState") {
  if (location.hash !== knownHash || latestLoad || stateHash() === knownHash) return false;
  history[method](null, "", stateHash());
  knownHash = location.hash;
  return true;
}

function writeSoon() {
  if (pause !== null || !write()) return;
  pause = setTimeout(() => {
    pause = null;
    writeSoon();
  }, WRITE_EVERY_MS);
}

/** Make a change that Back undoes. */
export function visit(changes) {
  write();
  clearTimeout(pause);
  pause = 0; // Holds back `writeSoon`, which would overwrite the entry that Back returns to.
  update(changes);
  pause = null;
  write("pushState");
}

/** Null if there is no such episode, and undefined if a later call has overtaken this one. */
async function recordingOf(episodeId) {
  const episode = EPISODES.get(episodeId);
  const loaded = !episode ? null : episodeId === state.episodeId ? state.recording : undefined;
  const load = (latestLoad = Promise.resolve(
    loaded === undefined ? loadRecording(episode) : loaded,
  ));
  const recording = await load;
  if (load !== latestLoad) return undefined;
  latestLoad = null;
  return recording;
}

function notify(sentences) {
  element("notice").textContent = sentences.join(" ");
}

export async function openEpisode(episodeId, change = visit) {
  const recording = await recordingOf(episodeId);
  if (!recording || recording === state.recording) return;
  notify([]);
  change({ episodeId, recording, moment: 0, view: null, playing: false });
}

function linkedFilters(fields, problems) {
  const filters = { ...LIST_DEFAULTS };
  for (const key of Object.keys(filters).filter((key) => fields.has(key))) {
    if (isOffered(key, fields.get(key))) filters[key] = fields.get(key);
    else problems.push(`The link's ${key} "${fields.get(key)}" is not on this page, so it is off.`);
  }
  return filters;
}

function linkedPlace(fields, recording, problems) {
  const step = Number(fields.get("step"));
  const moment = clamp(Math.floor(step) || 0, 0, recording.lastStep);
  if (moment !== step) problems.push(`This episode has no step "${fields.get("step")}".`);
  if (!fields.has("zoom")) return { moment, view: null };
  const [from, to] = fields.get("zoom").split("-").map(Number);
  if (from < to && from < recording.lengthS) {
    return { moment, view: fittedView(recording, from, to - from) };
  }
  problems.push(`This episode has no span "${fields.get("zoom")}", so all of it is shown.`);
  return { moment, view: null };
}

export async function openAddress() {
  knownHash = location.hash;
  const text = knownHash.slice(1);
  // A link may also be a bare episode id.
  const fields = new URLSearchParams(text.includes("=") ? text : `episode=${text}`);
  const problems = [];
  const filters = linkedFilters(fields, problems);
  const episodeId =
    fields.get("episode") || (matchingEpisodes(filters)[0] ?? data.episodes[0]).episode_id;
  const recording = await recordingOf(episodeId);
  if (recording === undefined) return;
  const place = recording ? linkedPlace(fields, recording, problems) : { moment: 0, view: null };
  if (!recording) {
    problems.push(
      `This page has no episode "${episodeId}". The link may be for another dataset or revision,`,
      "or the page was written with a --where that leaves it out. Choose one from the list.",
    );
  }
  notify(problems);
  update({ ...filters, ...place, episodeId, recording, playing: false });
}

watch(["episodeId", "moment", "view", ...Object.keys(LIST_DEFAULTS)], writeSoon);
addEventListener("popstate", openAddress);
