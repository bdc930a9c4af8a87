// Rate against bits for the three schemes, and the headline that the server drew from it.
import { $, number, say } from "../common/dom.js";
import { plot } from "../common/plot.js";

const ARROW_HEAD = 8, RING = 8;

// The best rate with at most so many bits: through the unbeaten points, and on to the largest.
function drawScheme(pen, scheme, points) {
  const line = points.filter(point => !point.beaten).toSorted((a, b) => a.bits - b.bits);
  line.push({ bits: Math.max(...points.map(point => point.bits)), rate: line.at(-1).rate });
  const corners = line.map(({ bits, rate }) => `${pen.x(bits)},${pen.y(rate)}`);
  pen.add("polyline", { class: `curve ${scheme}`, points: corners.join(" ") });
  for (const { bits, rate, beaten } of points) {
    pen.add("circle", { class: `dot ${scheme} ${beaten ? "beaten" : ""}`, cx: pen.x(bits), cy: pen.y(rate), r: 3.5 });
  }
}

// An arrow from the standard's report to the chosen one, and the size of each.
function drawHeadline(pen, { ours, theirs }) {
  const floor = pen.area.y + pen.area.height;
  const [to, from] = [ours, theirs].map(({ bits, rate }) => ({ bits, x: pen.x(bits), y: pen.y(rate) }));
  const [left, right] = [to, from].toSorted((a, b) => a.x - b.x);
  for (const end of [left, right]) {
    pen.add("path", { class: "sight", d: `M${end.x},${end.y} V${floor}` });
    // At two heights, since the sizes may be the same.
    pen.add("text", { class: "name size", x: end.x, y: floor - (end === left ? 6 : 21) }, number(end.bits));
  }
  const length = Math.hypot(to.x - from.x, to.y - from.y) - RING;
  const angle = Math.atan2(to.y - from.y, to.x - from.x) * 180 / Math.PI;
  if (length > ARROW_HEAD) {
    pen.add("path", {
      class: "sign", transform: `translate(${from.x} ${from.y}) rotate(${angle})`,
      d: `M0,0 H${length} m${-ARROW_HEAD},-4 l${ARROW_HEAD},4 l${-ARROW_HEAD},4`,
    });
  }
  pen.add("circle", { class: "selected", cx: to.x, cy: to.y, r: RING });
}

// `budget` is the place of the chosen size among those of paths.
export function showCurves({ schemes, exact, headlines }, budget) {
  const points = Object.values(schemes).flat(), rates = [...points.map(point => point.rate), exact];
  const [lowest, highest] = [Math.min(...rates), Math.max(...rates)], room = 0.1 * (highest - lowest);
  plot($("curves"), {
    x: { domain: [0, 1.06 * Math.max(...points.map(point => point.bits))], label: "mean size of a report, bits" },
    y: { domain: [lowest - 2.5 * room, highest + room], label: "rate, bit/s/Hz" },
    height: width => Math.min(Math.max(0.56 * width, 230), 440),
    grid: true,
  }, pen => {
    pen.add("path", { class: "sight", d: `M${pen.area.x},${pen.y(exact)} h${pen.area.width}` });
    for (const [scheme, own] of Object.entries(schemes)) drawScheme(pen, scheme, own);
    drawHeadline(pen, headlines[budget]);
  });
  say("headline", headlines[budget].text);
  say("detail", headlines[budget].detail);
}
