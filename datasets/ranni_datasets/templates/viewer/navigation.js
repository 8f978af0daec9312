// Moving through an episode: the chosen moment, and the span of time that the timeline shows.
import { clamp } from "player/dom.js";
import { currentStep, state, update } from "viewer/state.js";

const MIN_VIEW_STEPS = 8;
const LEAD_SHARE = 0.1; // of the view, kept before the moment when play runs off its end

export const viewOf = ({ view, recording } = state) => view ?? [0, recording.lengthS];

export function viewSpanS() {
  const [from, to] = viewOf();
  return to - from;
}

function allowedSpanS({ lengthS, episode }, spanS) {
  return Math.min(Math.max(spanS, (MIN_VIEW_STEPS * lengthS) / episode.steps), lengthS);
}

/** The nearest view that lies inside the episode. */
export function fittedView(recording, fromS, wantedSpanS) {
  const spanS = allowedSpanS(recording, wantedSpanS);
  if (spanS === recording.lengthS) return null;
  const from = clamp(fromS, 0, recording.lengthS - spanS);
  return [from, from + spanS];
}

/** The view if it holds the moment, and otherwise one with `share` of its span before it. */
function viewHolding(moment, share) {
  const [from, to] = viewOf();
  const timeS = state.recording.timeAt(moment);
  if (from <= timeS && timeS < to) return state.view;
  return fittedView(state.recording, timeS - share * (to - from), to - from);
}

export function seek(wanted) {
  const moment = clamp(wanted, 0, state.recording.lastStep);
  update({ moment, playing: false, view: viewHolding(moment, 0.5) });
}

/** During play. A view that was panned away from the moment stays where it was put. */
export function advanceTo(wanted) {
  const { lastStep } = state.recording;
  const moment = Math.min(wanted, lastStep);
  const following = viewHolding(state.moment, 0) === state.view;
  const view = following ? viewHolding(moment, LEAD_SHARE) : state.view;
  update({ moment, view, playing: moment < lastStep });
}

export function togglePlay() {
  if (state.playing) return update({ moment: currentStep(), playing: false });
  const moment = state.moment < state.recording.lastStep ? state.moment : 0;
  update({ moment, playing: true, view: viewHolding(moment, LEAD_SHARE) });
}

/** The step of the next "hit" or "flag" in a direction of 1 or -1, if there is one. */
export function nextEvent(kind, direction) {
  const [steps, now] = [state.recording.events[kind], currentStep()];
  return direction > 0 ? steps.find((step) => step > now) : steps.findLast((step) => step < now);
}

export function jump(kind, direction) {
  const step = nextEvent(kind, direction);
  if (step !== undefined) seek(step);
}

export function panTo(fromS) {
  update({ view: fittedView(state.recording, fromS, viewSpanS()) });
}

export function panBy(share) {
  panTo(viewOf()[0] + share * viewSpanS());
}

/** Multiply the view's span, and put `timeS` at `share` of its width. */
export function zoomAbout(factor, timeS, share) {
  const spanS = allowedSpanS(state.recording, factor * viewSpanS());
  update({ view: fittedView(state.recording, timeS - share * spanS, spanS) });
}

export function zoom(factor) {
  zoomAbout(factor, state.recording.timeAt(state.moment), 0.5);
}
