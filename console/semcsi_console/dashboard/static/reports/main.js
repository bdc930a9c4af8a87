// The view of NR reports: its state, and what each control does.
import { $, cheapest, chosen, decibels, say } from "../common/dom.js";
import { Feed, call, watchServices } from "../common/live.js";
import { recall, remember, restoreControls } from "../common/settings.js";
import { showCurves } from "./curves.js";
import { showReport } from "./report.js";

const USUAL_BITS = { rate: 64, channel: 256 };
const state = { setup: null, curves: null };

const budgets = () => state.setup.budgets[chosen("objective")];
const budget = () => budgets()[$("bits").value];
const link = () => ({ objective: chosen("objective"), rank: chosen("rank"), snr_db: $("snr").value });

const curvesFeed = new Feed("curves", () => `reports/curves?${new URLSearchParams(link())}`, curves => {
  state.curves = curves;
  redrawCurves();
});
const userFeed = new Feed("user",
  () => `reports/users/${$("user").value}?${new URLSearchParams({ ...link(), bits: budget() })}`,
  answer => showReport(answer, state.setup));

// Curves for other settings may stay, faded, but their headline would be false.
function redrawCurves() {
  if (curvesFeed.current) return showCurves(state.curves[chosen("served")], $("bits").valueAsNumber);
  say("headline", `Measuring every scheme on ${state.setup.users} users…`);
  say("detail", "That takes some seconds for each rank and SNR.");
}

function refresh() {
  say("user-text", $("user").value);
  say("bits-text", String(budget()));
  $("bits").ariaValueText = `${budget()} bits`;
  say("snr-text", decibels($("snr").valueAsNumber));
  curvesFeed.check();
  redrawCurves();
  // The curves come second, since they keep the services busy for seconds.
  userFeed.refresh().then(() => curvesFeed.refresh());
}

// Each objective has its own budgets. The slider goes to the one nearest to the URL's.
function placeBits() {
  const offered = Object.values(state.setup.budgets).flat();
  const bits = recall("bits", offered, USUAL_BITS[chosen("objective")]);
  $("bits").max = budgets().length - 1;
  $("bits").value = budgets().indexOf(cheapest(budgets(), size => Math.abs(size - bits)));
}

function restore() {
  restoreControls();
  placeBits();
  refresh();
}

async function prepare() {
  state.setup = await call("reports/setup");
  $("user").max = state.setup.users - 1;
  say("user-count", String(state.setup.users));
  $("user").disabled = $("bits").disabled = false;
  restore();
  addEventListener("popstate", restore);
  document.addEventListener("input", ({ target }) => {
    if (target.name === "objective") placeBits();
    refresh();
  });
  $("bits").addEventListener("change", () => remember({ bits: budget() }));
}

// Reports need no bundle, so it does not matter which ones the services run.
watchServices({ prepare, inspect: () => false, restart: refresh });
