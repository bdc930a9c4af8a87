// The table that sets the model beside a sweep, and what it shows in words.
import { $, mean, number, say } from "../common/dom.js";

const SIDES = ["model", "sweep"];
// Smaller differences are called a tie.
const TIES = { found: 0.005, sgcs: 0.005 };
// At this SNR and below, noise is as strong as the weaker paths.
const NOISY_DB = -10;

function fillColumns(group, texts) {
  for (const [row, text] of Object.entries(texts)) {
    $(row).querySelectorAll(`td.${group}`).forEach((cell, i) => { cell.textContent = text(SIDES[i]); });
  }
}

export function showMapScores(outcome, model) {
  const found = side => mean(outcome[side].beam.map((beam, user) => beam === outcome.best.beam[user]));
  const sgcs = side => mean(outcome[side].sgcs);
  fillColumns("map", {
    found: side => `${number(100 * found(side), 1)}%`,
    loss: side => number(mean(outcome[side].loss_db), 3),
    sgcs: side => number(sgcs(side), 3),
  });
  const compare = (score, tie, [worse, same, better]) => {
    const lead = score("model") - score("sweep");
    return Math.abs(lead) <= tie ? same : lead > 0 ? better : worse;
  };
  say("verdict", `With these settings, the ${model.name} model finds the best beam ` +
    `${compare(found, TIES.found, ["less often than", "as often as", "more often than"])} the sweep, and matches ` +
    `the channel ${compare(sgcs, TIES.sgcs, ["worse than", "as well as", "better than"])} the sweep's beam does.` +
    (model.site_specific ? " It was trained for one site, and does not carry over to others." : ""));
}

// Why a larger message may score below a smaller one, for the models that send paths.
export function explainSize({ recipe }, { snr_db, bits }) {
  const notes = [
    [snr_db <= NOISY_DB, "At this SNR the weaker paths are lost in noise. More bits list more paths, some of " +
      "which are then only noise, so they can score below fewer bits."],
    [!bits, "The floats hold only two paths, so bits that list more can score higher."],
  ];
  say("size-note", recipe === "paths" ? notes.find(([applies]) => applies)?.[1] ?? "" : "");
}

export function showUserScores(answer) {
  say("user-title", `User ${answer.user}`);
  fillColumns("user", {
    found: side => answer[side].beam === answer.best.beam ? "yes" : "no",
    loss: side => number(answer[side].loss_db, 3),
    sgcs: side => number(answer[side].sgcs, 3),
  });
}
