// The list of episodes: filtered, sorted, and grown a page at a time as it is scrolled.
const LISTED = ["source_name", "episode_id", "source", "boss", "outcome", "steps", "hits", "presses", "flagged_steps", "flags"];
const PAGE_ROWS = 100;
const body = element("list").querySelector("tbody");
let matching = [];
let order = { column: "source_name", sign: 1 };
let chosenId = null;

function addPage() {
  for (const episode of matching.slice(body.rows.length, body.rows.length + PAGE_ROWS)) {
    const row = body.insertRow();
    for (const column of LISTED) row.insertCell().textContent = String(episode[column] ?? "-");
    row.classList.toggle("chosen", episode.episode_id === chosenId);
    row.tabIndex = 0;
    row.onclick = row.onfocus = () => choose(episode, row);
  }
}

function choose(episode, row) {
  if (episode.episode_id === chosenId) return;
  chosenId = episode.episode_id;
  body.querySelector(".chosen")?.classList.remove("chosen");
  row?.classList.add("chosen");
  history.replaceState(null, "", `#${encodeURIComponent(chosenId)}`);
  showEpisode(episode);
}

function refreshList() {
  const text = element("search").value.toLowerCase();
  const allows = (episode, column) => [episode[column], ""].includes(element(column).value);
  const key = (episode) => episode[order.column] ?? -1;
  matching = data.episodes
    .filter((episode) => allows(episode, "source") && allows(episode, "outcome"))
    .filter((episode) => !element("flagged").checked || episode.flagged_steps > 0)
    .filter((episode) => episode.searched.includes(text))
    .sort((a, b) => order.sign * ((key(a) > key(b)) - (key(a) < key(b))));
  element("count").textContent = `${matching.length} of ${data.episodes.length} episodes`;
  body.replaceChildren();
  element("list").scrollTop = 0;
  addPage();
}

for (const episode of data.episodes) {
  const flags = new Set(Object.values(data.timelines[episode.episode_id].flags).flat());
  episode.searched = [episode.source_name, episode.title, episode.channel, episode.boss, episode.episode_id, ...flags].join(" ").toLowerCase();
}
for (const column of LISTED) {
  const heading = document.createElement("th");
  heading.textContent = column.replace("_", " ");
  heading.onclick = () => {
    order = { column, sign: order.column === column ? -order.sign : -1 };
    refreshList();
  };
  element("list").querySelector("thead tr").append(heading);
}
for (const column of ["source", "outcome"]) {
  for (const value of new Set(data.episodes.map((episode) => episode[column]))) {
    element(column).add(new Option(value, value));
  }
}
element("filters").oninput = refreshList;
element("list").onscroll = ({ target }) => {
  if (target.scrollTop + 2 * target.clientHeight > target.scrollHeight) addPage();
};
refreshList();
const linked = Math.max(matching.findIndex((episode) => `#${episode.episode_id}` === location.hash), 0);
choose(matching[linked], body.rows[linked]);
