// Play, and the video. While the video plays it is the clock; otherwise it follows the moment.
import { clamp, element } from "player/dom.js";
import { frameLoop } from "player/frames.js";
import { advanceTo, togglePlay } from "viewer/navigation.js";
import { currentStep, state, watch } from "viewer/state.js";

// Times are rounded to a millisecond, which could otherwise land on the frame before.
const INTO_FRAME_S = 0.001;
const PLAYBACK_RATES = [1 / 16, 16]; // that browsers allow
const video = element("video");
let failed = false;
let soughtS = null; // where the video was last sent, unless it has played since

const hasVideo = () => Boolean(state.recording?.episode.video) && !failed;

function hasFrame(step) {
  const { film } = state.recording;
  return hasVideo() && film !== null && film.first <= step && step <= film.last;
}

function absence() {
  const { episode } = state.recording;
  if (failed) {
    const file = decodeURIComponent(episode.video);
    return `The video ${file} is missing, or this browser cannot play it. Keep its folder beside this page.`;
  }
  if (episode.video_withheld) return "The video was kept off the Hub, so it is not in this copy.";
  return episode.video ? "" : "No video was recorded.";
}

function showAbsence() {
  element("screen").hidden = !hasVideo();
  element("no-video").textContent = state.recording ? absence() : "";
}

function load() {
  [failed, soughtS] = [false, null];
  if (hasVideo()) video.src = state.recording.episode.video;
  else video.removeAttribute("src");
  video.load();
  showAbsence();
}

function videoLeads() {
  const step = currentStep();
  return (
    state.playing && hasFrame(step) && hasFrame(step + 1) && !(video.ended && soughtS === null)
  );
}

/** So that 1× is the game's own time, even in a video that was filmed at another rate. */
function playbackRate() {
  const { film, timeAt } = state.recording;
  const filmedS = film.timeAt(film.last) - film.timeAt(film.first);
  const rate = filmedS / (timeAt(film.last) - timeAt(film.first));
  return clamp(state.speed * (rate || 1), ...PLAYBACK_RATES);
}

function seekVideo() {
  const wantedS = state.recording.film.timeAt(currentStep()) + INTO_FRAME_S;
  // A seek that interrupts another shows nothing, so a drag would show no frame until it ended.
  if (wantedS !== soughtS && !video.seeking) video.currentTime = soughtS = wantedS;
}

function follow() {
  if (!hasVideo()) return;
  element("no-frame").hidden = hasFrame(currentStep());
  if (!videoLeads()) {
    video.pause();
    if (hasFrame(currentStep()) && video.readyState) seekVideo();
  } else if (video.paused && video.readyState && !video.seeking) {
    seekVideo();
    soughtS = null;
    video.playbackRate = playbackRate();
    video.play().catch(() => {}); // A pause interrupts it. Real failures come as `error` events.
  }
}

function advance(passedS) {
  const { film, timeAt, momentAt } = state.recording;
  if (!videoLeads()) advanceTo(momentAt(timeAt(state.moment) + passedS * state.speed));
  else if (video.paused) follow();
  else advanceTo(Math.max(film.momentAt(video.currentTime), state.moment));
}

video.onloadedmetadata = video.onseeked = follow;
video.onerror = () => {
  failed = true;
  showAbsence();
};
video.onclick = togglePlay;
video.ondblclick = () => video.requestFullscreen();
watch(["recording"], load);
watch(["speed"], () => video.pause());
watch(["recording", "moment", "playing", "speed"], follow);
watch(
  ["playing"],
  frameLoop(() => state.playing, advance),
);
