// Which episodes the list shows, and in what order.
import { capitalised, data } from "player/dom.js";
import { episodeName, flagSentences } from "viewer/wording.js";

const ANY_FLAG = "any";
const SORTS = {
  source_name: ["Name, A to Z", "Name, Z to A"],
  hits: ["Fewest hits", "Most hits"],
  presses: ["Fewest presses", "Most presses"],
  steps: ["Fewest steps", "Most steps"],
  flagged_steps: ["Fewest flagged steps", "Most flagged steps"],
  outcome: ["Outcome, A to Z", "Outcome, Z to A"],
  source: ["Source, A to Z", "Source, Z to A"],
  boss: ["Boss, A to Z", "Boss, Z to A"],
};
const { compare } = new Intl.Collator("en", { numeric: true });

const flagsOf = (episode) => [...episode.flags, ...Object.keys(episode.flag_steps)];

function present(read) {
  const values = [...new Set(data.episodes.flatMap(read))].sort();
  return values.map((value) => [value, capitalised(value.replaceAll("_", " "))]);
}

/** For each menu, its values with their labels. */
export const MENUS = {
  source: [["", "Any source"], ...present((episode) => episode.source)],
  outcome: [["", "Any outcome"], ...present((episode) => episode.outcome)],
  flag: [["", "Flagged or not"], [ANY_FLAG, "Only flagged"], ...present(flagsOf)],
  sort: Object.entries(SORTS).flatMap(([column, [rising, falling]]) => [
    [column, rising],
    [`-${column}`, falling],
  ]),
};

export function isOffered(key, value) {
  return !(key in MENUS) || MENUS[key].some(([offered]) => offered === value);
}

function searchedText(episode) {
  const { source_name, title, channel, boss, policy, episode_id } = episode;
  const flags = [...flagsOf(episode), ...flagSentences(episode)];
  return [source_name, title, channel, boss, policy, episode_id, ...flags].join(" ").toLowerCase();
}

/** Unknown values come last in either direction. */
function ordering(sort) {
  const [column, sign] = sort.startsWith("-") ? [sort.slice(1), -1] : [sort, 1];
  const read = column === "source_name" ? episodeName : (episode) => episode[column];
  return (first, second) => {
    const [a, b] = [read(first), read(second)];
    if (a === null || b === null) return (a === null) - (b === null);
    return sign * (typeof a === "number" ? a - b : compare(a, b));
  };
}

export function matchingEpisodes({ search, source, outcome, flag, sort }) {
  const words = search.toLowerCase().split(" ").filter(Boolean);
  const isFlagged = (flags) => (flag === ANY_FLAG ? flags.length : flags.includes(flag));
  return data.episodes
    .filter((episode) => !source || episode.source === source)
    .filter((episode) => !outcome || episode.outcome === outcome)
    .filter((episode) => !flag || isFlagged(flagsOf(episode)))
    .filter((episode) => words.every((word) => searchedText(episode).includes(word)))
    .sort(ordering(sort));
}
