const search = document.querySelector("#search");
const speed = document.querySelector("#speed");
const videos = [...document.querySelectorAll("video")];

function showMatches() {
  const wanted = search.value.trim().toLowerCase();
  for (const element of document.querySelectorAll("[data-attack]")) {
    element.hidden = !element.dataset.attack.toLowerCase().includes(wanted);
  }
  const shown = document.querySelectorAll("article:not([hidden])").length;
  const all = document.querySelectorAll("article").length;
  document.querySelector("#count").textContent = wanted && `${shown} of ${all} attacks`;
}

/** Keep the timeline's playhead at the moment that the clip shows. */
function followClip(video) {
  const playhead = video.closest("article").querySelector(".playhead");
  const { style } = playhead.parentElement;
  const [start, end] = ["--start", "--end"].map((name) => Number(style.getPropertyValue(name)));
  const at = Number(video.dataset.fromS) + video.currentTime;
  playhead.style.setProperty("--at", at);
  playhead.hidden = at < start || at > end;
}

function animate(video) {
  followClip(video);
  if (!video.paused) requestAnimationFrame(() => animate(video));
}

search.addEventListener("input", showMatches);
// A link may lead to an attack that the search hides.
document.addEventListener("click", ({ target }) => {
  if (!target.closest("a[href^='#']")) return;
  search.value = "";
  showMatches();
});
speed?.addEventListener("change", () => {
  for (const video of videos) video.playbackRate = video.defaultPlaybackRate = Number(speed.value);
});
for (const video of videos) {
  video.addEventListener("seeked", () => followClip(video));
  video.addEventListener("play", () => {
    for (const other of videos) if (other !== video) other.pause();
    animate(video);
  });
}
showMatches();
