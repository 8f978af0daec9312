// What the page shows. Every part changes it with `update`, and follows it with `watch`.

export const LIST_DEFAULTS = { search: "", source: "", outcome: "", flag: "", sort: "source_name" };

export const state = {
  ...LIST_DEFAULTS, // `sort` is a column, after a minus if the largest come first
  episodeId: null,
  recording: null, // of `episodeId`; null if the page has no such episode
  moment: 0, // in steps, with a fraction during play
  view: null, // [from, to] in seconds; null for the whole episode
  playing: false,
  speed: 1,
};

const watchers = [];

export function watch(keys, react) {
  watchers.push({ keys, react });
}

export function update(changes) {
  const changed = Object.keys(changes).filter((key) => state[key] !== changes[key]);
  Object.assign(state, changes);
  for (const { keys, react } of watchers) {
    if (keys.some((key) => changed.includes(key))) react();
  }
}

export const currentStep = () => Math.floor(state.moment);
