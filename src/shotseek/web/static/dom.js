// Build elements. A string always becomes a text node, so a file name or a caption is never markup.

export const $ = (selector) => document.querySelector(selector);

/** `h("p.faint", {title: "…", onclick: …}, "text", child)`. Falsy children and attributes are left out. */
export function h(name, attributes = {}, ...children) {
  const [tag, ...classes] = name.split(".");
  const element = document.createElement(tag);
  if (classes.length) element.classList.add(...classes);
  for (const [key, value] of Object.entries(attributes)) {
    if (key.startsWith("on")) element.addEventListener(key.slice(2), value);
    else if (key === "style") for (const pair of Object.entries(value)) element.style.setProperty(...pair);
    else if (value || value === 0) element.setAttribute(key, value === true ? "" : value);
  }
  return fill(element, children);
}

export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter(Boolean));
  return element;
}

/** Like `fill`, but the focus stays on the control that has the same `data-focus`. */
export function refill(element, ...children) {
  const name = element.contains(document.activeElement) && document.activeElement.dataset.focus;
  fill(element, children);
  if (name) element.querySelector(`[data-focus="${CSS.escape(name)}"]`)?.focus({ preventScroll: true });
}

export function icon(name) {
  const [svg, use] = ["svg", "use"].map((tag) => document.createElementNS("http://www.w3.org/2000/svg", tag));
  svg.classList.add("icon");
  use.setAttribute("href", `#i-${name}`);
  return fill(svg, use);
}

export function iconButton(name, label, onclick, attributes = {}) {
  return h(
    "button.plain",
    { type: "button", "aria-label": label, title: label, onclick, ...attributes },
    icon(name),
  );
}

/** A button that opens a list of `[label, work]` choices. It waits while the chosen work runs. */
export function menu(label, choices, ...more) {
  const opener = h("summary", {}, label, icon("down"));
  const choice = ([text, work]) => {
    const onclick = () => {
      closeMenus();
      opener.focus();
      telling(work)({ currentTarget: opener });
    };
    return h("button", { onclick }, text);
  };
  return h("details.menu", {}, opener, h("div", {}, choices.map(choice), more));
}

export function closeMenus(except = null) {
  for (const element of document.querySelectorAll(".menu[open]")) element.open = element.contains(except);
}

for (const type of ["pointerdown", "focusin"]) addEventListener(type, (event) => closeMenus(event.target));

/** A message in which `backticks` set a command apart, as in the server's errors. */
export const prose = (text) => text.split("`").map((part, place) => (place % 2 ? h("code", {}, part) : part));

export const notice = (text, kind = "note") =>
  h(`p.notice.${kind}`, {}, icon("note"), h("span", {}, prose(text)));

/** What stands in the place of results: a title, the next step, and perhaps a control that takes it. */
export const blank = (symbol, title, text, ...more) =>
  h("div.blank", {}, icon(symbol), h("h2", {}, title), h("p", {}, prose(text)), more);

let toastTimer;

export function toast(text) {
  fill($("#toast"), prose(text));
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => fill($("#toast")), 3000 + 50 * text.length);
}

/** An event handler whose failure is shown. The control that it came from waits for it. */
export const telling = (work) => async (event) => {
  const button = event?.currentTarget;
  if (button?.ariaBusy) return;
  button?.setAttribute("aria-busy", "true");
  try {
    await work(event);
  } catch (error) {
    toast(error.message);
  }
  button?.removeAttribute("aria-busy");
};

export function chooseFile(accept, use) {
  const input = h("input", { type: "file", accept, onchange: telling(() => use(input.files[0])) });
  input.click();
}

export function clock(seconds, decimals = 0) {
  if (seconds == null) return "";
  const shown = decimals ? +seconds.toFixed(decimals) : Math.floor(seconds);
  const [hours, minutes] = [Math.floor(shown / 3600), Math.floor(shown / 60) % 60];
  const rest = (shown % 60).toFixed(decimals).padStart(decimals ? 3 + decimals : 2, "0");
  return hours ? `${hours}:${String(minutes).padStart(2, "0")}:${rest}` : `${minutes}:${rest}`;
}

export const count = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;

export const baseName = (path) => path.split(/[\\/]/).pop();

export const nameOf = (hit) => (hit.path ? baseName(hit.path) : hit.video_id);
