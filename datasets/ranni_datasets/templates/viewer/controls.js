// The buttons and the keys.
import { element } from "player/dom.js";
import { bindShortcuts } from "player/shortcuts.js";
import { jump, nextEvent, panBy, seek, togglePlay, zoom } from "viewer/navigation.js";
import { currentStep, state, update, watch } from "viewer/state.js";

const DIRECTIONS = { previous: -1, next: 1 };
const PAN_SHARE = 0.25;

// A button's id, if there is one; the keys; and what they do.
const COMMANDS = [
  ["play", ["Space", "p"], togglePlay],
  ["previous-step", ["ArrowLeft"], () => seek(currentStep() - 1)],
  ["next-step", ["ArrowRight"], () => seek(currentStep() + 1)],
  ["previous-hit", ["Shift+h"], () => jump("hit", -1)],
  ["next-hit", ["h"], () => jump("hit", 1)],
  ["previous-flag", ["Shift+f"], () => jump("flag", -1)],
  ["next-flag", ["f"], () => jump("flag", 1)],
  ["zoom-in", ["+", "="], () => zoom(0.5)],
  ["zoom-out", ["-"], () => zoom(2)],
  ["whole", ["0"], () => zoom(Infinity)],
  [null, ["Home"], () => seek(0)],
  [null, ["End"], () => seek(Infinity)],
  [null, ["Shift+ArrowLeft"], () => panBy(-PAN_SHARE)],
  [null, ["Shift+ArrowRight"], () => panBy(PAN_SHARE)],
];

function refresh() {
  if (!state.recording) return;
  element("play").textContent = state.playing ? "Pause" : "Play";
  for (const kind of Object.keys(state.recording.events)) {
    for (const [name, direction] of Object.entries(DIRECTIONS)) {
      // Unlike `disabled`, this lets the button keep the focus at the last one.
      element(`${name}-${kind}`).ariaDisabled = nextEvent(kind, direction) === undefined;
    }
  }
}

const shortcuts = {};
for (const [id, keys, action] of COMMANDS) {
  if (id) element(id).onclick = action;
  for (const key of keys) shortcuts[key] = () => state.recording && action();
}
bindShortcuts(shortcuts);
element("speed").onchange = ({ target }) => update({ speed: Number(target.value) });
watch(["recording", "moment", "playing"], refresh);
