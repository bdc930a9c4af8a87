// The campus view: its state, and what each control does.
import { $, chosen, decibels, offer, say } from "../common/dom.js";
import { Feed, call, inTrouble, watchServices } from "../common/live.js";
import { recall, remember, restoreControls } from "../common/settings.js";
import { clickedUser, nearest, neighbour, showMap } from "./map.js";
import { explainSize, showMapScores, showUserScores } from "./scores.js";
import { loadTest, showLatency } from "./speed.js";
import { showSteps } from "./steps.js";

const STEP_MS = 250, STRIDE_M = 9;
// `user` is the one that is asked for. The map rings `ringed`, which on a walk waits for the answer.
const state = { site: null, model: null, outcome: null, user: 0, ringed: 0, wantsWalk: false, walking: false };

const bits = () => Number(chosen("bits"));
const link = () => ({ snr_db: Number($("snr").value), ...(bits() && { bits: bits() }) });
const sizeName = () => document.querySelector("#bits :checked + span").textContent;
const redrawMap = () => showMap(state.site, state.outcome?.model, chosen("measure"), state.ringed);

const mapFeed = new Feed("map", () => `campus/map?${new URLSearchParams(link())}`, outcome => {
  state.outcome = outcome;
  redrawMap();
  showMapScores(outcome, state.model);
});
const userFeed = new Feed("user", () => `campus/users/${state.user}?${new URLSearchParams(link())}`, answer => {
  if (state.ringed !== answer.user) {
    state.ringed = answer.user;
    redrawMap();
  }
  showSteps(answer, state.model, bits());
  showUserScores(answer);
  showLatency(answer.latency_ms, state.site.deadline_ms);
});

function refresh() {
  say("snr-text", decibels($("snr").valueAsNumber));
  if (!state.model) return;
  say("size", sizeName());
  explainSize(state.model, link());
  // The map comes second, so that its work is not in the user's times.
  mapFeed.check();
  userFeed.refresh().then(() => mapFeed.refresh());
}

function restore() {
  restoreControls();
  state.user = state.ringed = recall("user", [...state.site.users.keys()], state.site.first_user);
  redrawMap();
  refresh();
}

function select(user) {
  if (!state.model) return;
  state.user = state.ringed = user;
  redrawMap();
  userFeed.refresh();
  remember({ user });
}

function setWalk(wanted) {
  state.wantsWalk = wanted;
  say("walk", wanted ? "Stop" : "Walk");
  $("walk").classList.toggle("walking", wanted);
  if (wanted && !state.walking) walk();
}

// A whole walk is one step in the browser's history.
function stopWalk() {
  if (state.wantsWalk) remember({ user: state.user });
  setWalk(false);
}

async function walk() {
  const covered = new Set(), { site } = state;
  state.walking = true;
  while (state.wantsWalk) {
    if (!inTrouble()) {
      const [x, y] = site.users[state.user];
      site.users.forEach(([east, north], user) => Math.hypot(east - x, north - y) < STRIDE_M && covered.add(user));
      if (covered.size === site.users.length) covered.clear();
      state.user = nearest(site, [x, y], Math.hypot, user => !covered.has(user));
      await userFeed.refresh();
    }
    await new Promise(resume => setTimeout(resume, STEP_MS));
  }
  state.walking = false;
}

function inspect({ ue, gnb }) {
  if (ue.model_id !== gnb.model_id) {
    throw new Error(`The UE runs the ${ue.name} model and the gNB the ${gnb.name} model. Start both with the same one.`);
  }
  if (gnb.model_id === state.model?.model_id && gnb.decoder_id === state.model.decoder_id) return false;
  state.model = gnb;
  const floats = `${gnb.embedding_range.length} floats`;
  offer("bits", [["", floats], ...gnb.bits.map(size => [size, `${size} bits`])], "");
  say("model-name", gnb.name);
  $("running").hidden = false;
  restoreControls();
  return true;
}

async function prepare() {
  state.site = await call("campus/site");
  restore();
  addEventListener("popstate", () => {
    setWalk(false);
    restore();
  });
  $("controls").addEventListener("input", refresh);
  $("measure").addEventListener("input", redrawMap);
  $("map").addEventListener("click", event => select(clickedUser(state.site, event)));
  $("map").addEventListener("keydown", event => {
    const user = neighbour(state.site, state.user, event.key);
    if (user === undefined) return;
    event.preventDefault();
    select(user);
  });
}

$("walk").addEventListener("click", () => state.wantsWalk ? stopWalk() : setWalk(Boolean(state.model)));
$("load").addEventListener("click", () => {
  if (!state.model || inTrouble()) return say("load-result", "The load test needs both services running.");
  stopWalk();
  loadTest(link(), `the ${state.model.name} model, ${sizeName()} and ${$("snr-text").textContent}`);
});

watchServices({ prepare, inspect, restart: refresh });
