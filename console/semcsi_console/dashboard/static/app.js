// The page's state, its calls to the dashboard, and its text.
import { beamCell, drawBeams, drawCells, drawMap, drawPicture, projection } from "./draw.js";

const HEARTBEAT_MS = 2000, STEP_MS = 250;
const PATH_VALUES = ["azimuth 1", "elevation 1", "delay 1", "azimuth 2", "elevation 2", "delay 2", "phase 2", "amplitude 2"];
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

const $ = id => document.getElementById(id);
const make = (tag, properties, ...children) => {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
};
const state = { site: null, model: null, campus: null, user: 0, reports: [], down: false, walked: new Set() };
const choice = name => $("controls").elements[name].value;
const link = () => ({ snr_db: Number($("snr").value), ...(choice("bits") && { bits: Number(choice("bits")) }) });
const beamShape = ({ columns, rows, oversampling }) => [columns * oversampling, rows * oversampling];

async function call(path, options) {
  const reply = await fetch(`api/${path}`, options).catch(() => {
    throw new Error("The dashboard's own server is not answering.");
  });
  const content = await reply.json();
  if (reply.ok) return content;
  throw new Error(content.code === "unreachable" && path !== "model" ? "A service is not answering." : content.error);
}

function setTrouble(error) {
  state.down = Boolean(error);
  const text = error ? `${error.message} The page will carry on when it is back.` : "";
  if ($("trouble").textContent !== text) $("trouble").textContent = text;
  $("trouble").hidden = !error;
  document.body.classList.toggle("stale", state.down);
}

// Keeps one call in flight, and shows only an answer to the current settings.
function latest(pathNow, show) {
  let busy = false;
  return async () => {
    if (busy || !state.model) return;
    busy = true;
    try {
      let path, answer;
      do answer = await call(path = pathNow()); while (path !== pathNow());
      show(answer);
    } catch (error) {
      setTrouble(error);
    }
    busy = false;
  };
}

const loadCampus = latest(() => `campus?${new URLSearchParams(link())}`, campus => {
  state.campus = campus;
  document.body.classList.remove("pending");
  showMap();
  showScores();
});
const loadUser = latest(() => `users/${state.user}?${new URLSearchParams(link())}`, report => {
  const { ideal, model, sweep } = report;
  state.reports = [...state.reports.slice(-999), { ideal, model, sweep }];
  showReport(report);
  showScores();
});

function showMap() {
  const shape = state.model && beamShape(state.model.grid), model = state.campus?.model;
  const beamShare = beam => {
    const [x, y] = beamCell(beam, shape);
    return (x + y / shape[1]) / shape[0];
  };
  const [low, high, shares] = {
    beam: () => ["beam points south", "north", model?.beam.map(beamShare)],
    loss: () => ["loss of 0 dB", "1 dB or more", model?.loss_db],
    sgcs: () => ["SGCS 0.5 or less", "1", model?.sgcs.map(value => 2 * value - 1)],
  }[choice("colour")]();
  $("legend-low").textContent = low;
  $("legend-high").textContent = high;
  drawMap($("map"), state.places, shares, state.station, state.user);
}

function showScores() {
  const mean = values => values.reduce((sum, value) => sum + value, 0) / values.length;
  const formats = {
    top1: [(o, who) => o[who].beam.map((beam, i) => beam === o.ideal[i]), x => `${(100 * x).toFixed(1)}%`],
    loss: [(o, who) => o[who].loss_db, x => `${x.toFixed(3)}\u00a0dB`],
    sgcs: [(o, who) => o[who].sgcs, x => x.toFixed(3)],
  };
  for (const [id, [values, format]] of Object.entries(formats)) {
    const texts = [state.campus ? [state.campus] : [], state.reports].flatMap(outcomes => ["model", "sweep"].map(
      who => outcomes.length ? format(mean(outcomes.flatMap(outcome => values(outcome, who)))) : "…"));
    $(id).querySelectorAll("td").forEach((cell, i) => { cell.textContent = texts[i]; });
  }
  const count = state.reports.length;
  $("running-title").textContent = `Running, ${count} report${count === 1 ? "" : "s"}`;
}

function showMessage({ embedding, payload }, measured) {
  const { model } = state, isPaths = model.recipe === "paths";
  if (embedding) {
    $("message").replaceChildren(...embedding.map((value, i) => {
      const [min, max] = model.embedding_range[i];
      return make("label", { className: "value" }, isPaths ? PATH_VALUES[i] : `value ${i + 1}`,
        make("meter", { min, max, value }), make("b", {}, value.toFixed(2)));
    }));
    $("message-text").textContent = `${embedding.length} numbers in place of ${measured}.` +
      (isPaths ? " They describe two paths." : "");
    return;
  }
  const bits = [...payload].flatMap(digit => [...parseInt(digit, 16).toString(2).padStart(4, "0")]);
  const [name, width] = model.payload_fields[bits.length][0], beamBits = name === "beam" ? width : 0;
  const squares = bits.map((bit, i) => make("i", { className: `${bit === "1" ? "one" : ""} ${i < beamBits ? "beam" : ""}` }));
  $("message").replaceChildren(make("div", { className: "bits" }, ...squares), make("code", {}, payload));
  $("message-text").textContent = `${bits.length} bits in place of ${measured} numbers.` +
    (beamBits ? ` The first ${beamBits} name the beam.` : "");
}

function showReport(report) {
  const { grid } = state.model, [beam] = report.model.beam, [ideal] = report.ideal;
  const antennas = grid.columns * grid.rows, pilots = Math.ceil(grid.subcarriers / grid.pilot_spacing);
  for (const [id, levels] of Object.entries(report.pictures)) drawPicture($(id), levels);
  drawBeams($("beams"), report.beam_scores_db, beamShape(grid), beam, ideal);
  showMessage(report, (2 * antennas * pilots).toLocaleString("en"));
  $("user-name").textContent = `User ${state.user}:`;
  $("pilot-text").textContent = `${antennas} antennas × ${pilots} noisy pilots.`;
  $("beam-text").textContent = `○ chose beam ${beam}; × the ideal is ${ideal}. Loss: ${report.model.loss_db[0].toFixed(2)} dB.`;
  $("csi-text").textContent = `SGCS ${report.model.sgcs[0].toFixed(3)}, against ${report.sweep.sgcs[0].toFixed(3)} ` +
    "from the swept beam alone. Colours span 40\u00a0dB.";

  const { ue, gnb } = report.latency_ms, deadline = state.site.deadline_ms;
  const percent = ms => `${100 * ms / (1.5 * deadline)}%`;
  $("bar-ue").style.width = percent(ue);
  $("bar-gnb").style.width = percent(gnb);
  $("deadline").style.left = percent(deadline);
  $("deadline").textContent = `${deadline} ms deadline`;
  $("latency").textContent = `UE hop ${ue.toFixed(2)} ms + gNB hop ${gnb.toFixed(2)} ms = ` +
    `${(ue + gnb).toFixed(2)} ms, ${ue + gnb <= deadline ? "inside" : "past"} the deadline.`;
}

// Selects the user with the lowest cost, given the offset in pixels from `origin`.
function select(origin, cost) {
  const costs = state.places.map(([x, y], user) => cost(x - origin[0], y - origin[1], user));
  const lowest = Math.min(...costs);
  if (lowest < Infinity) state.user = costs.indexOf(lowest);
  showMap();
  loadUser();
}

function restart() {
  state.reports = [];
  document.body.classList.add("pending");
  loadUser().then(loadCampus);
}

function showSizes({ bits, embedding_range, site_specific }) {
  const option = (value, text) => make("label", {},
    make("input", { type: "radio", name: "bits", value, checked: !value }), make("span", {}, text));
  $("sizes").replaceChildren($("sizes").firstElementChild,
    option("", `${embedding_range.length} floats`), ...bits.map(size => option(size, `${size} bits`)));
  $("site-note").hidden = !site_specific;
}

async function heartbeat() {
  try {
    if (!state.site) {
      const { users, base_station } = state.site = await call("site");
      const project = projection($("map"), [...users, base_station]);
      Object.assign(state, { places: users.map(project), station: project(base_station) });
      select([0.55 * $("map").width, 0.5 * $("map").height], (dx, dy) => Math.hypot(dx, dy));
    }
    const model = await call("model"), isNew = model.model_id !== state.model?.model_id, wasDown = state.down;
    state.model = model;
    setTrouble(null);
    if (isNew) showSizes(model);
    if (isNew || wasDown) restart();
  } catch (error) {
    setTrouble(error);
  }
  setTimeout(heartbeat, HEARTBEAT_MS);
}

$("controls").addEventListener("input", ({ target }) => {
  $("snr-text").textContent = `${$("snr").value} dB`;
  if (target.name === "colour") showMap(); else restart();
});
$("map").addEventListener("click", ({ offsetX, offsetY, target }) => {
  const scale = target.width / target.clientWidth;
  select([offsetX * scale, offsetY * scale], (dx, dy) => Math.hypot(dx, dy));
});
$("map").addEventListener("keydown", event => {
  if (!(event.key in ARROWS)) return;
  event.preventDefault();
  const [x, y] = ARROWS[event.key];
  select(state.places[state.user], (dx, dy) => {
    const ahead = dx * x + dy * y;
    return ahead > 12 ? ahead + 2 * Math.abs(dx * y - dy * x) : Infinity;
  });
});
$("walk").addEventListener("click", ({ target }) => {
  target.ariaPressed = String(target.ariaPressed !== "true");
});
setInterval(() => {
  if ($("walk").ariaPressed !== "true" || state.down || !state.model) return;
  // Each step leaves the ground that is already covered.
  const here = state.places[state.user];
  state.places.forEach(([x, y], user) => Math.hypot(x - here[0], y - here[1]) < 30 && state.walked.add(user));
  if (state.walked.size === state.places.length) state.walked.clear();
  select(here, (dx, dy, user) => state.walked.has(user) ? Infinity : Math.hypot(dx, dy));
}, STEP_MS);
$("load").addEventListener("click", async ({ target }) => {
  if (target.ariaDisabled === "true") return;
  target.ariaDisabled = "true";
  $("walk").ariaPressed = "false";
  $("load-result").textContent = "Running…";
  try {
    const headers = { "Content-Type": "application/json" };
    const run = await call("loadtest", { method: "POST", headers, body: JSON.stringify(link()) });
    const { p50, p99 } = run.end_to_end_ms;
    $("load-result").textContent = `${run.sent} reports at ${run.offered_rate}/s: p50 ${p50?.toFixed(2)} ms, ` +
      `p99 ${p99?.toFixed(2)} ms, ${(100 * run.within_deadline).toFixed(1)}% inside the deadline, ` +
      `${run.errors + run.refused + run.wrong} failed.` + (run.generator_limited ? " The generator was the limit." : "");
  } catch (error) {
    $("load-result").textContent = error.message;
  }
  target.ariaDisabled = "false";
});

drawCells($("ramp"), [Array.from({ length: 128 }, (_, i) => i / 127)]);
heartbeat();
