// The list of episodes. It holds only the rows near the chosen one, and grows as it is scrolled.
import { clamp, data, element, make } from "player/dom.js";
import { matchingEpisodes, MENUS } from "viewer/filters.js";
import { openEpisode, visit } from "viewer/links.js";
import { LIST_DEFAULTS, state, update, watch } from "viewer/state.js";
import { counted, episodeName, flagSentences, UNKNOWN } from "viewer/wording.js";

const PAGE_ROWS = 100;
const KEY_MOVES = { ArrowUp: -1, ArrowDown: 1, PageUp: -10, PageDown: 10 };
const list = element("list");
const drawer = element("drawer");
const narrow = matchMedia("(width < 56rem)"); // as in viewer.css
let matching = [];
let firstRow = 0; // the place in `matching` of the list's first child
let shownFilters = null;

const chosenPlace = () => matching.findIndex((episode) => episode.episode_id === state.episodeId);

function facts(episode) {
  const texts = [
    episode.outcome === UNKNOWN ? `outcome ${UNKNOWN}` : episode.outcome,
    counted(episode.steps, "step"),
    counted(episode.hits, "hit"),
    counted(episode.presses, "press", "presses"),
    ...(MENUS.source.length > 2 ? [episode.source] : []),
    ...(Object.keys(data.bosses).length > 1 ? [episode.boss] : []),
  ];
  return texts.map((text) =>
    make("span", { className: text.endsWith(UNKNOWN) ? "unsure" : "" }, text),
  );
}

function row(episode) {
  return make(
    "li",
    { id: `episode-${episode.episode_id}`, role: "option", onclick: () => pick(episode) },
    make("b", {}, episodeName(episode)),
    make("div", { className: "facts" }, ...facts(episode)),
    ...flagSentences(episode).map((text) => make("div", { className: "flag" }, text)),
  );
}

const rows = (from, to) => matching.slice(from, to).map(row);

function pick(episode) {
  drawer.open = !narrow.matches;
  openEpisode(episode.episode_id);
}

function fillAround(place) {
  firstRow = Math.max(place - PAGE_ROWS / 2, 0);
  list.replaceChildren(...rows(firstRow, firstRow + PAGE_ROWS));
  list.scrollTop = 0;
}

function grow() {
  const end = firstRow + list.children.length;
  if (list.scrollTop + 2 * list.clientHeight > list.scrollHeight) {
    list.append(...rows(end, end + PAGE_ROWS));
  }
  if (firstRow && list.scrollTop < list.clientHeight) {
    const [oldFirst, fromBottom] = [firstRow, list.scrollHeight - list.scrollTop];
    firstRow = Math.max(oldFirst - PAGE_ROWS, 0);
    list.prepend(...rows(firstRow, oldFirst));
    list.scrollTop = list.scrollHeight - fromBottom;
  }
  markChosen();
}

function markChosen() {
  const chosen = element(`episode-${state.episodeId}`);
  list.querySelector("[aria-selected]")?.removeAttribute("aria-selected");
  chosen?.setAttribute("aria-selected", "true");
  list.setAttribute("aria-activedescendant", chosen?.id ?? "");
  return chosen;
}

function revealChosen() {
  const place = chosenPlace();
  if (place >= 0 && !markChosen()) fillAround(place);
  markChosen()?.scrollIntoView({ block: "nearest", container: "nearest" });
}

function refresh() {
  const filters = Object.keys(LIST_DEFAULTS)
    .map((key) => (element(key).value = state[key]))
    .join();
  if (filters !== shownFilters) {
    [matching, shownFilters] = [matchingEpisodes(state), filters];
    fillAround(0);
  }
  const leftOut = state.recording && chosenPlace() < 0 ? ", without the one shown" : "";
  const total = counted(data.episodes.length, "episode");
  element("count").textContent = `${matching.length.toLocaleString("en")} of ${total}${leftOut}`;
  markChosen();
}

function moveChoice(event) {
  if (!(event.key in KEY_MOVES) || !matching.length) return;
  event.preventDefault();
  const place = clamp(chosenPlace() + KEY_MOVES[event.key], 0, matching.length - 1);
  // Passing through a list should not fill the history.
  openEpisode(matching[place].episode_id, update);
}

for (const [key, choices] of Object.entries(MENUS)) {
  element(key).append(...choices.map(([value, label]) => new Option(label, value)));
  element(key).onchange = ({ target }) => visit({ [key]: target.value });
}
element("search").oninput = ({ target }) => {
  (state.search ? update : visit)({ search: target.value });
};
list.onscroll = grow;
list.onkeydown = moveChoice;
drawer.ontoggle = revealChosen;
narrow.onchange = () => (drawer.open = !narrow.matches);
narrow.onchange();
watch(["episodeId", ...Object.keys(LIST_DEFAULTS)], refresh);
watch(["episodeId"], () => {
  drawer.open ||= !state.recording;
  revealChosen();
});
