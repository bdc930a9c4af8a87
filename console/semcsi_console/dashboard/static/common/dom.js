// Small helpers for elements and numbers. Text is only ever set as text.

export const $ = id => document.getElementById(id);

export function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

// Leaves equal text alone, or screen readers would read a live region out again.
export function say(id, text) {
  if ($(id).textContent !== text) $(id).textContent = text;
}

// Fills a fieldset with one radio button for each [value, text].
export function offer(id, choices, usual) {
  const button = ([value, text]) => make("label", {},
    make("input", { type: "radio", name: id, value, defaultChecked: value === usual }),
    make("span", {}, text));
  $(id).replaceChildren($(id).querySelector("legend"), ...choices.map(button));
  $(id).hidden = false;
}

export const chosen = name => document.querySelector(`input[name=${name}]:checked`).value;

export const mean = values => values.reduce((sum, value) => sum + value, 0) / values.length;

// The item with the lowest cost, or undefined if none has a finite one.
export function cheapest(items, cost) {
  const costs = items.map(cost), lowest = Math.min(...costs);
  return lowest < Infinity ? items[costs.indexOf(lowest)] : undefined;
}

// With commas between thousands, a real minus sign, and no "−0".
export const number = (value, digits = 0) => value.toLocaleString("en", {
  minimumFractionDigits: digits, maximumFractionDigits: digits, signDisplay: "negative",
}).replace("-", "−");

export const decibels = (value, digits = 0) => `${number(value, digits)}\u00a0dB`;

// A hex payload as a row of squares, with the first `marked` in another colour.
export function bitSquares(payload, count, marked = 0) {
  const bits = [...payload].flatMap(digit => [...parseInt(digit, 16).toString(2).padStart(4, "0")]);
  const square = (bit, place) => make("i", {
    className: `${bit === "1" ? "one" : ""} ${place < marked ? "marked" : ""}`,
  });
  return make("div", { className: "bits" }, ...bits.slice(0, count).map(square));
}
