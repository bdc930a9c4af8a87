// The campus, with a dot for each user.
import { direction, quality } from "../common/colours.js";
import { $, cheapest, number, say } from "../common/dom.js";
import { AZIMUTH, colourBar, plot, shareOf } from "../common/plot.js";

const SCALE_M = 50, STEP_M = 4;
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1] };
// The share of users that may lie beyond the end of a narrow scale, before the wide one is taken.
const OFF_SCALE = 0.1;

// Most losses are zero and the rest are spread over decades.
const lossAxis = ticks => ({
  domain: [ticks[0], 0], ticks, label: "gain loss, dB",
  warp: db => Math.log(db + 0.002), format: db => db === ticks[0] ? `≥ ${db}` : String(db),
});
// Each measure has its axes from the narrowest to the widest.
const MEASURES = {
  azimuth: {
    colours: direction,
    axes: [{ ...AZIMUTH, label: "azimuth of the chosen beam, °" }],
    explain: () => "Azimuth is the angle across the gNB's array: 0° is square to it, +\u00a0is north.",
  },
  loss_db: {
    colours: quality,
    axes: [lossAxis([1, 0.1, 0.01, 0]), lossAxis([30, 3, 0.3, 0.03, 0])],
    standsOut: db => db > 0,
    explain: losses => "Gain loss is how much weaker the chosen beam is than the best. It is 0 for " +
      `all but the ${number(losses.filter(db => db > 0).length)} larger dots.`,
  },
  sgcs: {
    colours: quality,
    axes: [
      { domain: [0.5, 1], label: "SGCS", format: sgcs => sgcs === 0.5 ? "≤ 0.5" : String(sgcs) },
      { domain: [0, 1], label: "SGCS" },
    ],
    explain: () => "SGCS (squared generalised cosine similarity) scores the rebuilt channel: 1 is perfect.",
  },
};

function fittingAxis({ axes }, values = []) {
  const fits = axis => values.map(shareOf(axis)).filter(share => share < 0).length <= OFF_SCALE * values.length;
  return axes.find(fits) ?? axes.at(-1);
}

function drawPlace(pen, { buildings, station, south_west: [west, south], north_east: [, north] }) {
  const point = ([east, northward]) => `${pen.x(east)},${pen.y(northward)}`;
  pen.add("rect", { class: "ground", ...pen.area });
  pen.add("path", { class: "buildings", d: buildings.map(ring => `M${ring.map(point).join(" ")}z`).join("") });
  const [x, y] = [pen.x(west + 32), pen.y(south + 68)], bar = pen.x(SCALE_M) - pen.x(0);
  pen.add("path", { class: "sign", d: `M${x},${y - 4} v4 h${bar} v-4` });
  pen.add("text", { class: "name", x: x + bar / 2, y: y - 7 }, `${SCALE_M} m`);
  pen.add("path", { class: "sign", d: `M${x + 16},${pen.y(north) + 44} v-22 m-4,7 l4,-7 l4,7` });
  pen.add("text", { class: "name", x: x + 16, y: pen.y(north) + 18 }, "N");
  return () => {
    pen.add("path", { class: "station", d: `M${point(station)} m0,-9 l7,14 h-14 z` });
    pen.add("text", { class: "name", x: pen.x(station[0]) - 2, y: pen.y(station[1]) + 18 }, "gNB");
  };
}

function drawUsers(pen, users, values, axis, { colours, standsOut }) {
  const share = shareOf(axis), radius = Math.max(1.8, pen.area.width / 190);
  const large = user => Boolean(values && standsOut?.(values[user]));
  const order = [...users.keys()];
  if (values && standsOut) order.sort((a, b) => values[a] - values[b]);
  for (const user of order) {
    pen.add("circle", {
      "data-user": user,
      cx: pen.x(users[user][0]), cy: pen.y(users[user][1]), r: large(user) ? 1.7 * radius : radius,
      fill: values ? `rgb(${colours(share(values[user]))})` : "#9aa7b4",
    });
  }
}

// `outcome` has each measure for each user, or is missing before the first answer.
export function showMap(site, outcome, measure, selected) {
  const { south_west: [west, south], north_east: [east, north], users, station } = site;
  const values = outcome?.[measure], style = MEASURES[measure], axis = fittingAxis(style, values);
  plot($("map"), {
    x: { domain: [west, east], label: "east, m" },
    y: { domain: [south, north], label: "north, m" },
    height: width => width * (north - south) / (east - west),
  }, pen => {
    const drawStation = drawPlace(pen, site);
    drawUsers(pen, users, values, axis, style);
    const [x, y] = [pen.x(users[selected][0]), pen.y(users[selected][1])];
    pen.add("path", { class: "sight", d: `M${pen.x(station[0])},${pen.y(station[1])} L${x},${y}` });
    pen.add("circle", { class: "selected", "data-selected": selected, cx: x, cy: y, r: 8 });
    drawStation();
  });
  colourBar($("map-legend"), axis, style.colours);
  say("map-text", values ? style.explain(values) : "");
}

// The user with the lowest cost, given its offset in metres from `origin`.
export const nearest = ({ users }, [x, y], cost = Math.hypot, allowed = () => true) => cheapest(
  [...users.keys()].filter(allowed), user => cost(users[user][0] - x, users[user][1] - y));

// The dot under the pointer, or else the nearest.
export function clickedUser(site, { target, clientX, clientY }) {
  if (target.dataset.user) return Number(target.dataset.user);
  const { south_west: [west, south], north_east: [east, north] } = site;
  const box = $("map").querySelector(".ground").getBoundingClientRect();
  return nearest(site, [
    west + (east - west) * (clientX - box.left) / box.width,
    north - (north - south) * (clientY - box.top) / box.height,
  ]);
}

// The next user in the direction of an arrow key, if there is one.
export function neighbour(site, user, key) {
  if (!(key in ARROWS)) return undefined;
  const [x, y] = ARROWS[key];
  return nearest(site, site.users[user], (dx, dy) => {
    const ahead = dx * x + dy * y;
    return ahead > STEP_M ? ahead + 2 * Math.abs(dx * y - dy * x) : Infinity;
  }) ?? user;
}
