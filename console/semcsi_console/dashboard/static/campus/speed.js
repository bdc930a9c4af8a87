// The time of one report, and the load test.
import { $, number, say } from "../common/dom.js";
import { call } from "../common/live.js";
import { plot } from "../common/plot.js";

const ROW = 18, BAR = 14;
const ms = value => `${number(value, 2)}\u00a0ms`;
const against = (time, deadline) => time <= deadline ? "inside" : "past";

// The deadline is the phone's alone, so each hop has a bar of its own.
export function showLatency({ ue, gnb }, deadline) {
  const x = { domain: [0, Math.max(1.3 * deadline, 1.05 * ue, 1.05 * gnb)], label: "time, ms" };
  plot($("timeline"), { x, height: 3 * ROW }, pen => {
    const { x: left, y: top } = pen.area, at = pen.x(deadline), early = deadline < x.domain[1] / 2;
    for (const [hop, name, time, y] of [["ue", "UE", ue, top + ROW], ["gnb", "gNB", gnb, top + 2 * ROW]]) {
      pen.add("rect", { class: hop, x: left, width: pen.x(time) - left, y, height: BAR });
      pen.add("text", { class: "end", x: left - 6, y: y + BAR - 3 }, name);
    }
    pen.add("path", { class: "sign deadline", d: `M${at},${top} v${ROW + BAR}` });
    pen.add("text", { class: early ? "start" : "end", x: at + (early ? 5 : -5), y: top + BAR }, "the phone's deadline");
  });
  say("ue-ms", `UE ${ms(ue)},`);
  say("ue-time", `${against(ue, deadline)} the ${ms(deadline)} that 5G gives a phone to prepare a report.`);
  say("gnb-ms", `gNB ${ms(gnb)},`);
  say("gnb-time", "which does not count toward that.");
}

function describe(run) {
  const causes = Object.entries({
    ...run.error_kinds, "refused as overload": run.refused, "answered wrongly": run.wrong,
  }).filter(([, count]) => count).map(([cause, count]) => `${number(count)} failed (${cause})`);
  const sent = `${number(run.sent)} reports at ${run.offered_rate} a second.`;
  if (!run.completed) return `${sent} None was answered: ${causes.join(", ")}.`;
  const { p50, p99 } = run.end_to_end_ms, ue = run.ue_ms.p99;
  return `${sent} The UE answered 99% in under ${ms(ue)}, ${against(ue, run.deadline_ms)} its deadline. ` +
    `With the gNB, half took under ${ms(p50)} and 99% under ${ms(p99)}; ${causes.join(", ") || "none failed"}.` +
    (run.generator_limited ? " The dashboard itself sent some late, which counts against them." : "");
}

// `label` names the settings, so that a result cannot be taken for that of later ones.
export async function loadTest(link, label) {
  if ($("load").ariaDisabled === "true") return;
  $("load").ariaDisabled = "true";
  say("load-result", "Running…");
  const request = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(link) };
  const outcome = await call("campus/loadtest", request).then(describe, error => `It did not run. ${error.message}`);
  say("load-result", `Test at ${new Date().toLocaleTimeString("en-GB")}, with ${label}: ${outcome}`);
  $("load").ariaDisabled = "false";
}
