// The player's time line: the score curve, the cuts, and the selection. Its SVG is 1000 by 100.

import { $ } from "./dom.js";

const LEAST_RANGE = 0.05; // of cosines, so that a video in which nothing stands out looks flat
const MOST_CUTS = 150; // more would be a grey band

const across = (time, video) => ((1000 * time) / (video.info.duration || 1)).toFixed(1);

export function drawCuts(video) {
  const cuts = video.shots.length > MOST_CUTS ? [] : video.shots.slice(1);
  $("#cuts").setAttribute("d", cuts.map(({ start }) => `M${across(start, video)} 0v100`).join(""));
}

export function drawSelection(video, { start, end }) {
  $("#chosen").setAttribute("x", across(start, video));
  $("#chosen").setAttribute("width", across(end - start, video));
}

/** `points` are pairs of a time and a score. */
export function drawCurve(video, points) {
  if (!points.length) return $("#curve").removeAttribute("d");
  const scores = points.map(([, score]) => score);
  const [low, high] = [Math.min, Math.max].map((choose) => scores.reduce((a, b) => choose(a, b)));
  const heights = scores.map((score) =>
    (88 - (76 * (score - low)) / Math.max(high - low, LEAST_RANGE)).toFixed(1),
  );
  const line = points.map(([time], place) => `L${across(time, video)} ${heights[place]}`).join("");
  $("#curve").setAttribute("d", `M-9 109V${heights[0]}${line}H1009V109z`);
}
