// The episode's heading, and the values at the chosen step.
import { capitalised, element, fillBar, make } from "player/dom.js";
import { isFight } from "viewer/lanes.js";
import { currentStep, state, watch } from "viewer/state.js";
import * as wording from "viewer/wording.js";

const { counted, heroStateText, moveText, orUnknown, percent, reason, rounded } = wording;
const datasetTitle = document.title;

const orNone = (text) => text || "none";

function heroText(animId, { columns }, step) {
  return columns.hero[step] ? `${heroStateText(columns.hero[step])} (${animId})` : String(animId);
}

// As with lanes, a fight lists the `usual` values even if they were not recorded.
const VALUES = [
  {
    column: "boss_anim_id",
    label: "Boss move",
    wide: true,
    usual: true,
    write: (id, x) => moveText(x, id),
  },
  { column: "hero_anim_id", label: "Hero", wide: true, usual: true, write: heroText },
  { column: "hero_hp_frac", label: "Hero HP", usual: true, write: percent, bar: "hero" },
  { column: "boss_hp_frac", label: "Boss HP", usual: true, write: percent, bar: "boss" },
  { column: "hero_stamina_frac", label: "Stamina", write: percent, bar: "muted" },
  { column: "dist_to_boss", label: "Distance", usual: true, write: rounded },
  { column: "dodge", label: "Dodge key", usual: true, write: (down) => (down ? "down" : "up") },
  { column: "taken", label: "Hit taken", usual: true, write: orNone },
  { column: "dealt", label: "Hit dealt", write: orNone },
  {
    column: "actions",
    label: "Actions",
    wide: true,
    write: (actions) => orNone(actions.join(", ")),
  },
  { column: "reward", label: "Reward", write: rounded },
  { column: "e3b_bonus", label: "E3B bonus", write: rounded },
  { column: "model_bonus", label: "Model bonus", write: rounded },
  { column: "flags", label: "Flags", write: (flags) => orNone(flags.map(reason).join("; ")) },
];
let shown = [];

function about(episode) {
  const { source_start_s: startS, assumed, channel, policy } = episode;
  return [
    `${episode.boss}, from ${episode.source}${policy ? `, played by ${policy}` : ""}`,
    `${counted(episode.steps, "step")} at ${episode.step_hz} a second`,
    `outcome ${episode.outcome}`,
    startS !== null && `from ${startS.toFixed(1)} s of ${episode.source_name}`,
    channel && `by ${channel}`,
    assumed.length && `assumed: ${assumed.join(", ")}`,
    `id ${episode.episode_id}`,
  ];
}

function linkOriginal({ source_name: address, source_start_s: startS }) {
  const link = element("original");
  link.hidden = !/^https?:\/\//.test(address);
  // Both YouTube and a browser's own player start at a time given this way.
  if (!link.hidden) link.href = `${address.split("#")[0]}#t=${Math.floor(startS ?? 0)}`;
}

function valueRow({ column, label, bar, wide }) {
  const gauge = bar ? [make("i", { className: "bar", style: `color: var(--${bar})` })] : [];
  const value = make("dd", { id: `value-${column}` }, make("span"), ...gauge);
  return make("div", { className: wide ? "wide" : "" }, make("dt", {}, label), value);
}

function showEpisode() {
  const { recording } = state;
  element("episode").hidden = !recording;
  document.title = datasetTitle;
  if (!recording) return;
  const { episode } = recording;
  document.title = `${wording.episodeName(episode)} · ${datasetTitle}`;
  element("name").textContent = wording.episodeName(episode);
  element("about").textContent = about(episode).filter(Boolean).join(" · ");
  element("episode-flags").textContent = episode.flags
    .map((flag) => `${capitalised(reason(flag))}.`)
    .join(" ");
  linkOriginal(episode);
  shown = VALUES.filter(
    ({ column, usual }) => recording.has(column) || (usual && isFight(recording)),
  );
  element("readout").replaceChildren(...shown.map(valueRow));
}

function showStep() {
  const [{ recording }, step] = [state, currentStep()];
  if (!recording) return;
  element("clock").textContent = `${recording.timeAt(step).toFixed(2)} s, step ${step}`;
  for (const { column, write, bar } of shown) {
    const value = recording.columns[column][step];
    const [text, gauge] = element(`value-${column}`).children;
    text.textContent = text.title = orUnknown(value, () => write(value, recording, step));
    text.classList.toggle("unsure", value === null);
    if (bar) fillBar(gauge, value);
  }
}

watch(["recording"], showEpisode);
watch(["recording", "moment"], showStep);
