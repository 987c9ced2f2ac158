// A picture to search with. It is too large for the URL, which holds its key in this tab's storage.

import { h } from "./dom.js";

const LONG_SIDE = 1024; // more than any encoder looks at
const KEPT = 8;

const pictures = () => JSON.parse(sessionStorage.getItem("shotseek pictures")) ?? [];

export const pictureAt = (key) => new Map(pictures()).get(key);

export async function keepPicture(file) {
  const bitmap = await createImageBitmap(file).catch(() => {
    throw new Error(`${file.name} is not a picture that this browser reads. Use a JPEG, PNG or WebP file.`);
  });
  const scale = Math.min(1, LONG_SIDE / Math.max(bitmap.width, bitmap.height));
  const canvas = h("canvas", {
    width: Math.ceil(bitmap.width * scale),
    height: Math.ceil(bitmap.height * scale),
  });
  const context = Object.assign(canvas.getContext("2d"), {
    fillStyle: "white",
    imageSmoothingQuality: "high",
  });
  context.fillRect(0, 0, canvas.width, canvas.height);
  context.drawImage(bitmap, 0, 0, canvas.width, canvas.height);
  const key = Date.now().toString(36);
  sessionStorage.setItem(
    "shotseek pictures",
    JSON.stringify([[key, canvas.toDataURL("image/jpeg", 0.9)], ...pictures()].slice(0, KEPT)),
  );
  return key;
}
