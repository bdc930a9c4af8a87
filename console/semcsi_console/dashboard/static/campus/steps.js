// The four steps of one user's feedback.
import { confidence } from "../common/colours.js";
import { $, bitSquares, decibels, make, number, say } from "../common/dom.js";
import { AZIMUTH, ELEVATION, colourBar, fill, plot, powerScale, shareOf } from "../common/plot.js";

const HEIGHT = width => Math.min(Math.max(0.7 * width, 150), 210);
const POWER = powerScale(40, "power below the peak, dB"), VISIBLE_DB = -20;
const FLOAT_BITS = 32;
// Only the paths recipe scores a beam by its power. All scores come in dB below the best one.
const CHANCE = {
  domain: [-40, 0], ticks: [-40, -20, 0], label: "relative chance of being best",
  format: db => number(10 ** (db / 10), -db / 10),
};
const OTHER_SCORE = { domain: [-40, 0], label: "the model's own score, dB" };
const PATH_ROWS = [
  ["azimuth", "azimuth", value => `${number(value)}°`],
  ["elevation", "elevation", value => `${number(value)}°`],
  ["delay_us", "delay", value => `${number(value, 2)}\u00a0µs`],
  ["phase", "relative phase", value => `${number(value)}°`],
  ["amplitude", "relative strength", value => `×${number(value, 2)}`],
];

// The share of the delay window to show: its early half, unless something lies in the late one.
function shownShare({ pictures, paths, delays_us: [earliest, latest] }) {
  const late = rows => rows.slice(rows.length / 2).flat().some(db => db > VISIBLE_DB);
  const latePath = paths?.some(path => path.delay_us > (earliest + latest) / 2);
  return latePath || late(pictures.true) || late(pictures.rebuilt) ? 1 : 0.5;
}

function drawChannel(id, answer, { label = "delay, µs", paths = [] } = {}) {
  const share = shownShare(answer), rows = answer.pictures[id];
  const [earliest, end] = answer.delays_us, latest = earliest + share * (end - earliest);
  plot($(id), { x: AZIMUTH, y: { domain: [earliest, latest], label }, height: HEIGHT }, pen => {
    fill(pen, rows.slice(0, share * rows.length), POWER.colourOf);
    paths.forEach(({ azimuth, delay_us }, index) => {
      const [cx, cy] = [pen.x(azimuth), pen.y(Math.min(Math.max(delay_us, earliest), latest))];
      pen.add("circle", { class: "mark path", cx, cy, r: 5 });
      pen.add("text", { class: "mark-name", x: cx, y: cy + (index ? -9 : 17) }, index + 1);
    });
  });
}

function drawBeams({ beam_scores_db, model, best }, recipe) {
  const powers = recipe === "paths", axis = recipe === "paper" ? CHANCE : OTHER_SCORE, share = shareOf(axis);
  $("beam-legend").hidden = powers;
  if (!powers) colourBar($("beam-legend"), axis, confidence);
  plot($("beams"), { x: AZIMUTH, y: ELEVATION, height: HEIGHT }, pen => {
    fill(pen, beam_scores_db, powers ? POWER.colourOf : db => confidence(share(db))).classList.add("cells");
    pen.add("circle", { class: "mark chosen", cx: pen.x(model.azimuth), cy: pen.y(model.elevation), r: 9 });
    const [x, y] = [pen.x(best.azimuth), pen.y(best.elevation)];
    pen.add("path", { class: "mark", d: `M${x - 4},${y - 4} l8,8 m0,-8 l-8,8` });
  });
}

function pathTable(paths) {
  const heading = text => make("th", { scope: "col" }, text);
  const row = ([field, name, format]) => make("tr", { className: field },
    make("th", { scope: "row" }, name),
    ...paths.map(path => make("td", {}, path[field] === null ? "" : format(path[field]))));
  return make("table", {},
    make("thead", {}, make("tr", {}, make("td"), heading("path\u00a01"), heading("path\u00a02"))),
    make("tbody", {}, ...PATH_ROWS.map(row)));
}

function meters(embedding, ranges) {
  return embedding.map((value, i) => make("label", { className: "value" }, `value ${i + 1}`,
    make("meter", { min: ranges[i][0], max: ranges[i][1], value }), make("b", {}, number(value, 2))));
}

function showMessage({ embedding, paths, payload }, model, bits, measured) {
  if (embedding) {
    $("message").replaceChildren(...paths ? [pathTable(paths)] : meters(embedding, model.embedding_range));
    say("message-text", `${embedding.length} floats (${embedding.length * FLOAT_BITS} bits) in place of ${measured} numbers. ` + (paths
      ? "They describe the two paths ringed in step 1. Elevation is the angle upward."
      : "The model has learned what they mean."));
    return;
  }
  const [name, width] = model.payload_fields[bits][0], beamBits = name === "beam" ? width : 0;
  $("message").replaceChildren(bitSquares(payload, bits, beamBits), make("code", {}, payload));
  say("message-text", `${bits} bits in place of ${measured} numbers. Filled squares are ones.` +
    (beamBits ? ` The first ${beamBits} name the beam.` : ""));
}

export function showSteps(answer, model, bits) {
  const { antennas, pilots, beams } = model, measured = number(2 * antennas * pilots);
  const relative = answer.timing !== "absolute";
  drawChannel("noisy", answer, { paths: answer.paths ?? [] });
  drawChannel("rebuilt", answer, relative ? { label: "aligned delay, µs" } : {});
  drawChannel("true", answer);
  drawBeams(answer, model.recipe);
  POWER.drawLegend($("power-legend"));
  showMessage(answer, model, bits, measured);

  say("user-name", `User ${answer.user}.`);
  say("pilot-text", `Pilots are known signals: ${antennas} antennas × ${pilots} frequencies × ` +
    `2 parts (real, imaginary) = ${measured} numbers. A bright spot is a path that the signal took.`);
  const { beam, azimuth, loss_db } = answer.model;
  const angle = azimuth === -90 ? "±90" : number(azimuth);  // one beam covers both ends
  say("beam-text", `Each cell is one of ${beams} beams, up and down by elevation. It picks ○\u00a0${beam}. ` +
    `The best is ×\u00a0${answer.best.beam}. Gain loss, how much weaker that is: ${decibels(loss_db, 3)}.`);
  say("csi-text", `SGCS ${number(answer.model.sgcs, 3)}. That is the squared cosine between rebuilt ` +
    "and true directions, averaged over the band; 1 is perfect." +
    (relative ? " These bits do not carry the main path's own delay, so the picture is moved to line up with the true one." : ""));
  say("user-text", `User ${answer.user}: beam ${beam} at azimuth ${angle}°, ` +
    `gain loss ${decibels(loss_db, 3)}, SGCS ${number(answer.model.sgcs, 3)}.`);
}
