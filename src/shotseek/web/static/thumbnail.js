// Pictures of shots, which scrub under the pointer.

import { address, getBlob } from "./api.js";
import { clock, h, icon } from "./dom.js";

const STRIP_FRAMES = 10;
const DWELL_MILLISECONDS = 120; // a pointer that only passes over decodes nothing

export const videoOf = (shot) => shot.slice("shot".length, shot.lastIndexOf("_"));

/** The arguments of `thumbnail` for a shot id or for VIDEO@START-END. */
export function shotAt(span) {
  const [, video, start] = span.match(/^(.*)@([\d.]+)-[\d.]+$/) ?? [];
  return video ? [`shot${video}_1`, +start] : [span];
}

/** A shot's stored picture. With a `time`, the frame of that second takes its place if the file is there. */
export function thumbnail(shot, time) {
  const picture = h("img", { alt: "", loading: "lazy", draggable: "false" });
  const sources = [address("thumbnail", { shot })];
  if (time != null) sources.unshift(address("frame", { video: videoOf(shot), time }));
  picture.onerror = () =>
    sources.length ? (picture.src = sources.shift()) : picture.replaceWith(icon("film"));
  picture.src = sources.shift();
  return picture;
}

/** Let the pointer's place over `element` choose the frame of the hit that it shows, and `label`'s time. */
export function scrubs(element, label, { video_id: video, start, end }) {
  const [canvas, needle, resting] = [h("canvas"), h("span.needle"), label.textContent];
  let strip, hovering, share;

  function draw() {
    const frame = Math.min(Math.floor(share * STRIP_FRAMES), STRIP_FRAMES - 1);
    [canvas.width, canvas.height] = [strip.width / STRIP_FRAMES, strip.height];
    canvas.getContext("2d").drawImage(strip, -frame * canvas.width, 0);
    needle.style.width = `${100 * share}%`;
    label.textContent = clock(start + ((frame + 0.5) / STRIP_FRAMES) * (end - start));
    if (!canvas.isConnected) label.before(canvas, needle);
  }

  async function load(signal) {
    await new Promise((resolve) => setTimeout(resolve, DWELL_MILLISECONDS));
    strip = await createImageBitmap(
      await getBlob("strip", { video, start, end, frames: STRIP_FRAMES }, signal),
    );
    if (!signal.aborted) draw();
  }

  element.addEventListener("pointermove", (event) => {
    if (event.pointerType === "touch") return;
    const { left, width } = element.getBoundingClientRect();
    share = Math.max((event.clientX - left) / width, 0);
    if (strip) draw();
    // Without the file, the stored picture stays.
    else if (!hovering) load((hovering = new AbortController()).signal).catch(() => {});
  });
  element.addEventListener("pointerleave", () => {
    hovering?.abort();
    hovering = null;
    canvas.remove();
    needle.remove();
    label.textContent = resting;
  });
}
