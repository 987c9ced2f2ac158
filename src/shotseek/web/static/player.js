// The player: the chosen shot in its video, with its neighbours and what made it a hit.

import { address, get, latest, post } from "./api.js";
import { actions, colourOf, played, showActions } from "./card.js";
import { $, clock, fill, h, icon, nameOf, prose, refill } from "./dom.js";
import { Playback } from "./playback.js";
import { described } from "./query.js";
import { hits } from "./results.js";
import { go, hasQuery, library, NO_PLAYER, play, plays, state } from "./state.js";
import { thumbnail, videoOf } from "./thumbnail.js";
import { drawCurve, drawCuts, drawSelection } from "./timeline.js";

const NEIGHBOURS = 12; // on each side
const [panel, screen, seek] = [$("#player"), $("video"), $("#seek")];
const say = (text) => fill($("#player-note"), text && prose(text));
const playback = new Playback(screen, say);
let video = null;
let trim = {}; // in and out points that replace the shot's own
let isSeeking = false;
let opener;

/** What the player's buttons act on, or nothing while it is closed or loading. */
export function selection() {
  const shot = video?.shots.find(({ shot_id: id }) => id === state.shot);
  const hit = (state.view === "basket" ? [played] : hits).find((each) => each?.shot_id === state.shot);
  return shot && { ...shot, path: video.path, ...hit, ...trim };
}

const isPlayable = () => video && !video.unplayable && video.info.duration > 0 && !video.is_still;

export function togglePlaying() {
  if (screen.paused && isPlayable()) playback.resume();
  else screen.pause();
}

function goTo(wanted) {
  const time = Math.min(Math.max(wanted, 0), video.info.duration - 0.1);
  const { shot_id: shot } = video.shots.findLast(({ start }) => start <= time) ?? video.shots[0];
  // Between an in point and its out point, seeking must not choose another shot.
  play(trim.trimmed ? state.shot : shot, time);
}

export const skip = (seconds) => isPlayable() && goTo(playback.time + seconds);

export function setPoint(edge) {
  if (!isPlayable()) return;
  const time = +playback.time.toFixed(3);
  const { start, end } = { ...selection(), [edge]: time };
  if (start < end) trim = { start, end };
  else trim = edge === "start" ? { start, end: video.info.duration } : { start: 0, end };
  Object.assign(trim, { time: trim.start, trimmed: true });
  showDetails();
}

export const closePlayer = () => go(NO_PLAYER, { replace: true });

function showNeighbours() {
  const place = video.shots.findIndex(({ shot_id: id }) => id === state.shot);
  const neighbour = ({ shot_id: shot, start }) =>
    h(
      "li",
      {},
      h(
        "button.picture",
        {
          "aria-label": `Play ${shot}`,
          "aria-current": shot === state.shot && "true",
          "data-focus": shot,
          onclick: () => play(shot, start),
        },
        thumbnail(shot),
        h("span.time", {}, clock(start)),
      ),
    );
  const strip = $("#neighbours");
  refill(
    strip,
    video.shots.length > 1 &&
      video.shots.slice(Math.max(place - NEIGHBOURS, 0), place + NEIGHBOURS + 1).map(neighbour),
  );
  const current = strip.querySelector("[aria-current]");
  if (current) strip.scrollLeft = current.offsetLeft - (strip.clientWidth - current.clientWidth) / 2;
}

function showDetails() {
  const hit = selection();
  if (!hit) return fill($("#player-details"));
  const link = (shot, time, text) => h("button.link", { onclick: () => play(shot, time) }, text);
  const fact = (name, ...value) => [h("dt", {}, name), h("dd", {}, value)];
  const share = ([name, value], place) =>
    h("li", {}, h("i", { style: colourOf(place) }), `${name} ${value.toFixed(2)}`);
  const searchHere = h(
    "button.link",
    { onclick: () => go({ in: video.path, view: state.topic ? "judge" : "" }) },
    "Search only this video",
  );
  refill(
    $("#player-details"),
    actions(hit),
    hit.text && h("blockquote", { dir: "auto" }, hit.text),
    h(
      "dl",
      {},
      fact(
        hit.trimmed ? "Selection" : "Shot",
        h("bdi", {}, hit.shot_id),
        hit.end > hit.start && h("span.faint", {}, `${clock(hit.start, 1)} – ${clock(hit.end, 1)}`),
      ),
      hit.sources && fact(`Rank ${hit.rank}`, h("ul.legend", {}, Object.entries(hit.sources).map(share))),
      hit.then_shot_id &&
        fact("Then", link(hit.then_shot_id, hit.then_time, clock(hit.then_time) || hit.then_shot_id)),
      hit.later_times?.length &&
        fact(
          "Said again",
          hit.later_times.map((time) => link(hit.shot_id, time, clock(time))),
        ),
      hit.duplicates?.length &&
        fact(
          "Duplicates",
          hit.duplicates.map((shot) => link(shot, null, shot)),
        ),
      video.path &&
        fact("File", h("bdi.faint", {}, video.path), hasQuery() && state.in !== video.path && searchHere),
    ),
  );
  drawSelection(video, hit);
  showActions();
}

function showVideo(shot) {
  const { width, height, frame_rate: rate, recorded, duration } = video.info;
  const [frames, per = 1] = rate?.split("/") ?? [];
  const facts = [
    width && `${width}×${height}`,
    rate && `${+(frames / per).toFixed(3)} fps`,
    recorded?.slice(0, 10),
  ];
  $("#player-name").textContent = nameOf(video);
  $("#player-facts").textContent = facts.filter(Boolean).join(" · ");
  panel.classList.toggle("motionless", !isPlayable());
  seek.max = duration ?? 0;
  if (isPlayable() && video.media_type) screen.removeAttribute("poster");
  else
    screen.poster =
      video.is_still && !video.unplayable
        ? address("frame", { video: video.video_id, time: 0, size: 1280 })
        : address("thumbnail", { shot });
  say(video.unplayable);
  drawCuts(video);
}

function clear(message) {
  video = null;
  playback.stop();
  screen.removeAttribute("poster");
  panel.classList.add("motionless");
  for (const part of ["#player-name", "#player-facts", "#neighbours", "#player-details"]) fill($(part));
  say(message);
}

let loadedShot, loadedHit;

const load = latest(
  async ([shot, time], signal) => {
    if (shot !== loadedShot || played !== loadedHit) trim = {};
    [loadedShot, loadedHit] = [shot, played];
    if (!shot) return clear("");
    if (video?.video_id !== videoOf(shot) || video.unplayable)
      video = await get("video", { video: videoOf(shot) }, signal);
    if (!selection()) throw new Error(`The library has no shot ${shot}. Search again.`);
    showVideo(shot);
    showNeighbours();
    showPlayer();
    if (isPlayable()) playback.start(video, time === "" ? (selection().start ?? 0) : +time || 0);
    else playback.stop();
    showTime();
  },
  (error) => clear(error.message),
);

const loadCurve = latest(async (wanted, signal) => {
  drawCurve(video, []);
  if (wanted)
    drawCurve(video, (await post("curve", { ...described(), video: video.video_id }, signal)).result);
});

function showTime() {
  if (!isSeeking) seek.value = playback.time;
  fill($("#clock"), clock(+seek.value, 1), h("span.faint", {}, ` / ${clock(video?.info.duration, 1)}`));
}

function showButtons() {
  fill($("#play"), icon(screen.paused ? "play" : "pause"));
  fill($("#mute"), icon(screen.muted ? "muted" : "sound")).ariaPressed = screen.muted;
}

export function showPlayer() {
  if (panel.hidden === !!state.shot) {
    panel.hidden = !state.shot;
    if (state.shot) opener = document.activeElement;
    const card = $(".card.playing .picture");
    card?.scrollIntoView({ block: "nearest" }); // the grid has just changed its width
    // On a narrow screen the player covers the page.
    if (getComputedStyle(panel).position === "fixed") (state.shot ? panel : opener)?.focus();
    else if (!state.shot && document.activeElement === document.body) opener?.focus();
  }
  $("#previous").hidden = $("#next").hidden = state.view === "basket"; // they move in the grid
  load([state.shot, state.t, plays, library.holds?.offline]);
  const { q, image, like, not, good, bad } = state;
  loadCurve(isPlayable() && hasQuery() ? [video.video_id, q, image, like, not, good, bad] : null);
  showDetails();
}

screen.addEventListener("timeupdate", () => {
  // A judge must see this shot alone.
  const shot = state.topic && !screen.paused && selection();
  if (shot && playback.time >= shot.end) playback.start(video, shot.start);
  showTime();
});
screen.onplay = screen.onpause = screen.onvolumechange = screen.onemptied = showButtons;
screen.onclick = $("#play").onclick = togglePlaying;
seek.oninput = () => {
  isSeeking = true;
  showTime();
};
seek.onchange = () => {
  isSeeking = false;
  goTo(+seek.value);
};
$("#mute").onclick = () => (screen.muted = !screen.muted);
$("#full").onclick = () => screen.requestFullscreen();
$("#mark-in").onclick = () => setPoint("start");
$("#mark-out").onclick = () => setPoint("end");
$("#close").onclick = closePlayer;
showButtons();
