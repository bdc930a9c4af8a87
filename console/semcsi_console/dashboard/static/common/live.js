// Calls to the dashboard's server, and the banner that says what is wrong.
import { $, say } from "./dom.js";

const HEARTBEAT_MS = 2000;
const feeds = [];
let outage = null, restarts = 0, prepared = false;

export async function call(path, options) {
  let reply, content;
  try {
    reply = await fetch(`api/${path}`, options);
    content = await reply.json();
  } catch {
    throw new Error("The dashboard's own server is not answering.");
  }
  if (reply.ok) return content;
  const lost = content.code === "unreachable" && path !== "services";
  throw new Error(lost ? "A service is not answering." : sentence(content.error));
}

const sentence = text => text[0].toUpperCase() + text.slice(1).replace(/\.?$/, ".");

function showTrouble() {
  const cause = outage ?? feeds.find(feed => feed.failure)?.failure;
  say("trouble", cause ? `${cause} The page will carry on once that is mended.` : "");
  $("trouble").hidden = !cause;
  document.body.classList.toggle("stale", Boolean(cause));
}

// Keeps a part of the page in step with the controls. One call is in flight at a time, and only an
// answer to the current settings is shown. Until then, the body has the class `awaiting-NAME`.
export class Feed {
  #running = null;
  #shown = null;
  failure = null;

  constructor(name, path, show) {
    Object.assign(this, { name, path, show });
    feeds.push(this);
    document.body.classList.add(`awaiting-${name}`);
  }

  get #wanted() {
    return `${restarts} ${this.path()}`;
  }

  // Whether what is shown fits the controls.
  get current() {
    return this.#shown === this.#wanted;
  }

  // Fades this part if it no longer fits the controls, without fetching yet.
  check() {
    document.body.classList.toggle(`awaiting-${this.name}`, !this.current);
  }

  // Resolves once this part is up to date, or the call has failed.
  refresh() {
    this.check();
    return this.#running ??= this.#fetch().finally(() => { this.#running = null; });
  }

  async #fetch() {
    let failure = null;
    while (!this.current && !outage && !failure) {
      const asked = this.#wanted;
      const outcome = await call(this.path()).then(answer => ({ answer }), error => ({ error }));
      if (asked !== this.#wanted) continue;
      failure = outcome.error?.message;
      if (!failure) {
        this.#shown = asked;
        this.show(outcome.answer);
      }
    }
    this.failure = failure;
    this.check();
    showTrouble();
  }
}

// Asks what the services run, for as long as the page is open.
// `prepare` sets up all that needs no service, so that the page is whole even in an outage.
// `inspect` may throw to call what they run an outage, and returns whether anything has changed.
// `restart` is called then, and after an outage.
export async function watchServices({ prepare, inspect, restart }) {
  const wasOut = Boolean(outage);
  let changed = false;
  try {
    if (!prepared) await prepare();
    prepared = true;
    changed = inspect(await call("services"));
    outage = null;
  } catch (error) {
    outage = error.message;
  }
  if (!outage && (changed || wasOut)) {
    restarts++;
    restart();
  } else if (!outage) {
    feeds.filter(feed => feed.failure).forEach(feed => feed.refresh());
  }
  showTrouble();
  setTimeout(watchServices, HEARTBEAT_MS, { prepare, inspect, restart });
}

export const inTrouble = () => !$("trouble").hidden;
