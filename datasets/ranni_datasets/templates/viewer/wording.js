// Values as words. Unknown is always said, and never shown as 0.
import { data } from "player/dom.js";

export const UNKNOWN = "unknown";

export const orUnknown = (value, write) => (value === null ? UNKNOWN : write(value));
export const rounded = (value) => String(+value.toPrecision(4));
export const percent = (share) => `${+(100 * share).toFixed(1)}%`;
export const reason = (flag) => (Object.hasOwn(data.reasons, flag) ? data.reasons[flag] : flag);
export const episodeName = (episode) => episode.title ?? episode.source_name;

export function counted(count, one, many = `${one}s`) {
  if (count === null) return `${many} ${UNKNOWN}`;
  return `${count.toLocaleString("en")} ${count === 1 ? one : many}`;
}

export function moveText(recording, animId) {
  const name = recording.moveName(animId);
  return name ? `${name} (${animId})` : String(animId);
}

export function heroStateText(heroState) {
  return ["roll", "knockdown"].includes(heroState) ? heroState : `${heroState} stagger`;
}

/** A sentence for each flag of an episode or of its steps. */
export function flagSentences({ flags, flag_steps: steps }) {
  return [...new Set([...flags, ...Object.keys(steps)])].map((flag) => {
    const extent = flags.includes(flag) ? "Whole episode" : counted(steps[flag], "step");
    return `${extent}: ${reason(flag)}`;
  });
}
