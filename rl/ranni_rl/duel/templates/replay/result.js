// How a game ended, and what each side earned in it.
import { capitalised, data, element, make } from "player/dom.js";
import { SIDES } from "replay/scene.js";

function ending(game) {
  if (game.fell) return "The Tarnished falls";
  return game.winner === "draw" ? "A draw" : `${capitalised(game.winner)} wins`;
}

export function gameLabel(game) {
  const side = game.ranked_for;
  const rank = side ? `, ${capitalised(side)}'s no. ${game[`${side}_rank`]}` : "";
  return `Generation ${game.generation}${rank}: ${ending(game)}`;
}

function row(label, read, className = "") {
  const cells = [label, ...SIDES.map(read)].map((text) => make("td", {}, text));
  return make("tr", { className }, ...cells);
}

export function showResult(game) {
  const { generation } = game;
  const earned = (term) => (side) => game[`${side}_${term}`].toFixed(1);
  const summary = data.generations[generation];
  const ofGenomes = (name) => (side) => summary[side][`${name}_fitness`].toFixed(1);
  element("result").textContent = `Generation ${generation}, game ${game.game}. ${ending(game)}.`;
  element("terms").replaceChildren(
    row("", capitalised, "total"),
    ...data.terms.map((term) => row(term.replace("_", " "), earned(term))),
    row("fitness", earned("fitness"), "total"),
    ...(summary ? ["best", "mean"] : []).map((name) => row(`${name} genome`, ofGenomes(name))),
  );
}
