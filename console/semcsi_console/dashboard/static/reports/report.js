// One user's report: its bits, the paths that they list, and the precoder or channel that those give.
import { $, bitSquares, decibels, number, say } from "../common/dom.js";
import { AZIMUTH, fill, plot, powerScale } from "../common/plot.js";

const HEIGHT = width => Math.min(Math.max(0.55 * width, 140), 200), LARGEST_RADIUS = 20;
const POWER = powerScale(20, "power below the peak, dB");
const LEAST_REACH_US = 0.3, DELAY_MARGIN = 1.3;
// The words for each objective.
const WORDS = {
  rate: {
    result: "a precoder", exact: "Exact eigenvectors", delay: "relative delay, µs",
    explain: (_, { subbands }) =>
      `A precoder weights the gNB's antennas in each of ${subbands} subbands (slices of the band), and so steers its power.`,
  },
  channel: {
    result: "the channel", exact: "True", delay: "delay, µs",
    explain: ({ plain_nmse_db }) =>
      `Plain NMSE ${decibels(plain_nmse_db, 1)}: the error's power over the true channel's. Nothing is aligned, ` +
      "so scale, phase and timing all come from the bits. The gNB finds its precoder from this channel.",
  },
};

function drawPaths(paths, label) {
  // Most paths are early, so the axis covers no more of the delay window than it must.
  const delays = paths.map(path => DELAY_MARGIN * path.delay_us);
  const y = { domain: [Math.min(-LEAST_REACH_US, ...delays), Math.max(LEAST_REACH_US, ...delays)], label };
  plot($("paths"), { x: AZIMUTH, y, height: HEIGHT, grid: true }, pen => {
    for (const { azimuth, delay_us, share } of paths) {
      const r = Math.max(2, LARGEST_RADIUS * Math.sqrt(share));
      pen.add("circle", { class: "paths bubble", cx: pen.x(azimuth), cy: pen.y(delay_us), r });
    }
  });
}

const compareRates = ({ sent, exact }) =>
  `Served alone, this user gets ${number(sent, 2)} bit/s/Hz from the report, and ${number(exact, 2)} from the ` +
  "exact eigenvectors." + (sent > exact ? " Those deliver the most power, which is not always the highest rate." : "");

export function showReport(answer, setup) {
  const { user, bits, payload, paths } = answer, { receivers, ports, tones, band_mhz } = setup;
  const words = WORDS[answer.objective];
  $("message").replaceChildren(bitSquares(payload, bits));
  say("message-text", `User ${user} measures ${receivers} phone antennas × ${ports} gNB ports × ${tones} ` +
    `frequencies × 2 parts = ${number(2 * receivers * ports * tones)} numbers, and sends these ${bits} bits. ` +
    "Filled squares are ones.");
  drawPaths(paths, words.delay);
  say("paths-text", `They list ${paths.length} path${paths.length === 1 ? "" : "s"}: plane waves, each with an ` +
    "azimuth (the angle across the gNB's array) and a delay. A circle's area is its power. " +
    `Delays that differ by ${number(answer.delay_period_us, 2)}\u00a0µs look the same.`);

  const frequency = { domain: [-band_mhz / 2, band_mhz / 2], label: "frequency offset, MHz" };
  for (const [id, levels] of Object.entries(answer.pictures)) {
    plot($(id), { x: AZIMUTH, y: frequency, height: HEIGHT }, pen => fill(pen, levels, POWER.colourOf).classList.add("cells"));
  }
  POWER.drawLegend($("power-legend"));
  say("result-name", `to ${words.result}`);
  say("exact-name", words.exact);
  say("result-text", `${words.explain(answer, setup)} ${compareRates(answer.rates)}`);
}
