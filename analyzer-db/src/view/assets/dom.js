// Building the page. Strings only ever become text nodes and properties, never markup.

import { causeColour, inStackOrder } from "./colours.js";

/** @typedef {Node | string | null | undefined | false} Child */

/** @param {Child[]} children */
const present = (children) => children.filter((child) => typeof child === "string" || child instanceof Node);

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string | Partial<HTMLElementTagNameMap[Tag]>} properties Or just the class.
 * @param {Child[]} children
 */
export function element(tag, properties = {}, ...children) {
  const made = document.createElement(tag);
  Object.assign(made, typeof properties === "string" ? { className: properties } : properties);
  made.append(...present(children));
  return made;
}

/** @param {string} id */
export function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/**
 * @param {string} id
 * @param {Child[]} children
 */
export function fill(id, ...children) {
  byId(id).replaceChildren(...present(children));
}

/**
 * @param {string} text
 * @param {string} title
 * @param {() => void} onclick
 */
export function button(text, title, onclick) {
  return element("button", { title, onclick }, text);
}

/**
 * @param {string} label
 * @param {[value: string, text: string, group?: string][]} options
 * @param {(value: string) => void} choose
 */
export function menu(label, options, choose) {
  const select = element("select", { ariaLabel: label, title: label });
  for (const [group, members = []] of Object.entries(Object.groupBy(options, (option) => option[2] ?? ""))) {
    const parent = group ? select.appendChild(element("optgroup", { label: group })) : select;
    for (const [value, text] of members) parent.append(element("option", { value }, text));
  }
  select.onchange = () => {
    choose(select.value);
    select.blur();
  };
  return select;
}

/**
 * A heading that starts with `>` is that of a column of numbers, and one with `*` takes the width that is left.
 * @param {string[]} headings
 * @param {Child[][]} rows
 */
export function table(headings, rows) {
  const classes = headings.map((heading) => ({ ">": "number", "*": "wide" })[heading[0]] ?? "");
  const head = headings.map((heading, column) =>
    element("th", classes[column], heading.slice(classes[column] ? 1 : 0)),
  );
  const body = element("tbody");
  for (const cells of rows) {
    body.append(element("tr", {}, ...cells.map((cell, column) => element("td", classes[column], cell))));
  }
  return element("table", {}, element("thead", {}, element("tr", {}, ...head)), body);
}

/** @param {string} colour */
export function swatch(colour) {
  const square = element("i", "swatch");
  square.style.background = colour;
  return square;
}

/**
 * @param {[colour: string, amount: number, title: string][]} parts
 * @param {number} whole The amount that fills the bar.
 */
export function bar(parts, whole) {
  const segments = parts.map(([colour, amount, title]) => {
    const segment = element("i", { title });
    Object.assign(segment.style, { background: colour, width: `${(100 * amount) / (whole || 1)}%` });
    return segment;
  });
  return element("span", "bar", ...segments);
}

/**
 * @param {import("./api.js").Counts} causes
 * @param {number} whole
 */
export function stackBar(causes, whole) {
  const visible = inStackOrder(Object.entries(causes)).filter(([, cycles]) => cycles * 1000 > whole);
  return bar(
    visible.map(([cause, cycles]) => [causeColour(cause), cycles, cause]),
    whole,
  );
}

/**
 * @param {Child[] | null} lines
 * @param {{ clientX: number, clientY: number }} [pointer]
 */
export function tooltip(lines, pointer) {
  const box = byId("tooltip");
  box.hidden = !lines;
  if (!lines || !pointer) return;
  fill("tooltip", ...present(lines).map((line) => element("div", {}, line)));
  const place = (/** @type {number} */ at, /** @type {number} */ size, /** @type {number} */ room) =>
    `${Math.max(0, at + 16 + size > room ? at - 16 - size : at + 16)}px`;
  box.style.left = place(pointer.clientX, box.offsetWidth, innerWidth);
  box.style.top = place(pointer.clientY, box.offsetHeight, innerHeight);
}

/**
 * A line of a tooltip.
 * @param {string} colour
 * @param {string} name
 * @param {string} value
 */
export function keyed(colour, name, value) {
  return element("span", "keyed", swatch(colour), element("span", {}, name), element("b", {}, value));
}

/** @param {unknown} error Null clears it. */
export function showError(error) {
  byId("error").hidden = error === null;
  fill("error", error instanceof Error ? error.message : String(error));
}
