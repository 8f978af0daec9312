// The mouse and fingers on the timeline. A drag scrubs, and no pan or zoom moves the moment.
import { clamp, element } from "player/dom.js";
import { panBy, panTo, viewOf, viewSpanS, zoomAbout } from "viewer/navigation.js";
import { state, update } from "viewer/state.js";
import { hover } from "viewer/timeline.js";

const SLOP_PX = 8; // that a finger may slip before it counts as a drag
const WHEEL_PX_PER_E = 400; // of scrolling, to zoom by a factor of e
const MIDDLE_BUTTON = 1;
const timeline = element("timeline");
const overview = element("overview");
const pointers = new Map(); // from the id of each one that is down to its x
let gesture = null; // { kind, startX, startMoment }

function shareAt(box, clientX) {
  const { left, width } = box.getBoundingClientRect();
  return (clientX - left) / width;
}

const timeAt = (clientX) => viewOf()[0] + shareAt(timeline, clientX) * viewSpanS();

function scrub(clientX) {
  const step = state.recording.stepAt(clamp(timeAt(clientX), ...viewOf()));
  update({ moment: step, playing: false });
}

function pinch([a, b], [newA, newB]) {
  const factor = Math.max(Math.abs(a - b), SLOP_PX) / Math.max(Math.abs(newA - newB), SLOP_PX);
  zoomAbout(factor, timeAt((a + b) / 2), shareAt(timeline, (newA + newB) / 2));
}

function kindOf(event) {
  if (event.shiftKey || event.button === MIDDLE_BUTTON) return "pan";
  // A finger may yet turn out to scroll the page, or to be half of a pinch.
  return event.pointerType === "touch" ? "tap" : "scrub";
}

timeline.onpointerdown = (event) => {
  if (event.button > MIDDLE_BUTTON) return;
  timeline.setPointerCapture(event.pointerId);
  pointers.set(event.pointerId, event.clientX);
  hover(null);
  if (pointers.size > 1) {
    if (gesture.kind === "scrub") update({ moment: gesture.startMoment });
    gesture.kind = "pinch";
    return;
  }
  gesture = { kind: kindOf(event), startX: event.clientX, startMoment: state.moment };
  if (gesture.kind === "scrub") scrub(event.clientX);
};

timeline.onpointermove = ({ pointerId, clientX }) => {
  if (!pointers.has(pointerId)) return hover(state.recording.stepAt(timeAt(clientX)));
  const before = [...pointers.values()];
  pointers.set(pointerId, clientX);
  if (gesture.kind === "tap" && Math.abs(clientX - gesture.startX) > SLOP_PX)
    gesture.kind = "scrub";
  if (gesture.kind === "scrub") scrub(clientX);
  if (gesture.kind === "pan") panBy((before[0] - clientX) / timeline.clientWidth);
  if (gesture.kind === "pinch" && pointers.size > 1) pinch(before, [...pointers.values()]);
};

timeline.onpointerup = ({ pointerId, clientX }) => {
  if (pointers.delete(pointerId) && gesture.kind === "tap") scrub(clientX);
};
timeline.onpointercancel = ({ pointerId }) => pointers.delete(pointerId);
timeline.onpointerleave = () => hover(null);

timeline.addEventListener(
  "wheel",
  (event) => {
    event.preventDefault();
    hover(null);
    const { deltaX, deltaY, clientX } = event;
    if (event.shiftKey || Math.abs(deltaX) > Math.abs(deltaY)) {
      panBy((deltaX || deltaY) / timeline.clientWidth);
    } else {
      zoomAbout(Math.exp(deltaY / WHEEL_PX_PER_E), timeAt(clientX), shareAt(timeline, clientX));
    }
  },
  { passive: false },
);

// The strip under the axis is the whole episode. Dragging its window pans.
overview.onpointerdown = (down) => {
  const pointedS = (event) => shareAt(overview, event.clientX) * state.recording.lengthS;
  const intoViewS = pointedS(down) - viewOf()[0];
  const heldS = 0 <= intoViewS && intoViewS <= viewSpanS() ? intoViewS : viewSpanS() / 2;
  overview.setPointerCapture(down.pointerId);
  overview.onpointermove = (event) => panTo(pointedS(event) - heldS);
  overview.onpointermove(down);
};
overview.onlostpointercapture = () => (overview.onpointermove = null);
