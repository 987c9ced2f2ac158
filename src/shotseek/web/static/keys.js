// The keyboard. Tab stops at one card of the grid, and the arrows move from there.

import { ACTIONS, hitOf, playHit } from "./card.js";
import { $, closeMenus, fill, h } from "./dom.js";
import { stepTopic } from "./judging.js";
import { closePlayer, selection, setPoint, skip, togglePlaying } from "./player.js";
import { showResults } from "./results.js";
import { state } from "./state.js";

const focusedCard = () => document.activeElement.closest(".card");

/** The next card in reading order, or with `down`, the nearest in the row below (1) or above (-1). */
function move(by, down) {
  const cards = [...document.querySelectorAll(".card")];
  const from = $(".card.playing") ?? focusedCard();
  let to = from ? cards[cards.indexOf(from) + by] : cards[0];
  if (from && down) {
    const here = from.getBoundingClientRect();
    const beyond = cards
      .map((card) => [card, card.getBoundingClientRect()])
      .filter(([, box]) => by * (box.top - here.top) > 1);
    const distance = ([, box]) => 1000 * Math.abs(box.top - here.top) + Math.abs(box.left - here.left);
    to = beyond.sort((a, b) => distance(a) - distance(b))[0]?.[0];
  }
  to?.querySelector(".picture").focus();
  if (to && state.shot) playHit(hitOf.get(to));
}

/** On what the player shows, which after J or L need not be the card that has the focus. */
function act({ run }) {
  const hit = selection() ?? hitOf.get(focusedCard() ?? $(".card:hover"));
  if (hit) run(hit);
}

// What the help shows, and the keys behind each line.
const SHORTCUTS = [
  ["/", "Go to the search box", { "/": () => $("#query input").select() }],
  [
    "← → ↑ ↓",
    "Move among the hits",
    {
      arrowleft: () => move(-1),
      arrowright: () => move(1),
      arrowup: () => move(-1, true),
      arrowdown: () => move(1, true),
    },
  ],
  ["Enter", "Play the hit", {}],
  ...Object.values(ACTIONS).map((action) => [
    action.key.toUpperCase(),
    action.label,
    { [action.key]: () => act(action) },
  ]),
  ["J K L", "Back, pause, forward", { j: () => skip(-5), k: togglePlaying, l: () => skip(5) }],
  ["I O", "Set the in and out points", { i: () => setPoint("start"), o: () => setPoint("end") }],
  ["Esc", "Close the player", { escape: () => ($(".menu[open]") ? closeMenus() : closePlayer()) }],
  ["P N", "Previous and next topic", { p: () => stepTopic(-1), n: () => stepTopic(1) }],
  ["R", "Rerank with the marks", { r: () => showResults(true) }],
  ["?", "Show these keys", { "?": () => $("#keys").showModal() }],
];
const BY_KEY = new Map(SHORTCUTS.flatMap(([, , keys]) => Object.entries(keys)));

addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing || $("#keys").open) return;
  const { target, key } = event;
  if (target.matches("select, input:not([type])") && !(key === "ArrowDown" && target.name === "q")) {
    return key === "Escape" && target.blur();
  }
  // The arrows are the time line's own, and they scroll a view that has no grid.
  if (key.startsWith("Arrow") && (target.type === "range" || !$(".card"))) return;
  if (!BY_KEY.has(key.toLowerCase())) return;
  event.preventDefault();
  BY_KEY.get(key.toLowerCase())();
});

addEventListener("focusin", () => {
  if (!focusedCard()) return;
  for (const button of document.querySelectorAll(".card button:not([tabindex])")) button.tabIndex = -1;
  for (const button of focusedCard().querySelectorAll("button")) button.removeAttribute("tabindex");
});

fill(
  $("#keys dl"),
  SHORTCUTS.map(([keys, text]) => [
    h(
      "dt",
      {},
      keys.split(" ").map((key) => h("kbd", {}, key)),
    ),
    h("dd", {}, text),
  ]),
);
$("#show-keys").onclick = BY_KEY.get("?");
$("#previous").onclick = BY_KEY.get("arrowleft");
$("#next").onclick = BY_KEY.get("arrowright");
