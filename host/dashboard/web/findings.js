// Says whether anything is wrong, why, and what Weir is doing about it.

import { html } from "./dom.js";
import { clock, duration, headroom, percent, seconds, sentence, subject, unix } from "./format.js";
import { healths, worstFirst } from "./health.js";
import { appLink, starved } from "./overview.js";

/** Up to so many findings are told at length. */
const roomyUpTo = 2;

/** The worst come first. @param {View} view @returns {Finding[]} */
export function findings(view) {
  const found = [noLeader, hostsDown, troubles].flatMap((check) => check(view) ?? []);
  return found.length > 0 ? found : [calm(view)];
}

/** @param {string} reason @param {View | undefined} last @returns {Finding} */
export const unreachable = (reason, last) => ({
  level: "bad",
  what: last ? "The connection is lost" : "Nothing to show yet",
  why: sentence(reason),
  doing: last ? `The figures are those of ${clock(last.time)}. This page keeps trying.` : "This page keeps trying.",
});

/** @param {Finding[]} found */
export function findingRows(found) {
  const roomy = found.length <= roomyUpTo;
  return found.map(({ level, what, why, doing, app }) =>
    html("div", { class: `finding ${level} ${roomy ? "roomy" : "brief"}` },
      html("h2", {}, app ? html("a", { href: appLink(app) }, what) : what),
      html("p", {}, roomy && html("b", {}, "Why"), html("bdi", {}, why)),
      roomy && html("p", {}, html("b", {}, "Response"), doing)));
}

/** @param {View} view @returns {Finding | undefined} */
function noLeader({ hosts }) {
  if (hosts.some((host) => host.leader && host.alive)) return undefined;
  const voters = hosts.filter((host) => host.voter);
  return {
    level: "bad",
    what: "There is no leader",
    why: `Electing one takes a majority of the voters, and this host hears ${voters.filter((host) => host.alive).length} of ${voters.length}.`,
    doing: "Running applications keep their plans. Nothing can be deployed or changed.",
  };
}

/** @param {View} view @returns {Finding | undefined} */
function hostsDown({ hosts }) {
  const down = hosts.filter((host) => !host.alive);
  if (down.length === 0) return undefined;
  return {
    level: "bad",
    what: subject(down, "is down", "are down"),
    why: `No answer comes from ${down[0].addr}${down.length > 1 ? " or the others" : ""}.`,
    doing: "Work goes to the other hosts wherever they can run it.",
  };
}

/** One finding for each distinct cause. @param {View} view @returns {Finding[]} */
function troubles({ apps, hosts }) {
  /** @type {Map<string, Outline[]>} */
  const byCause = new Map();
  for (const app of worstFirst(apps).filter(({ health }) => health !== "ok" && health !== "paused")) {
    const key = `${app.health} ${app.cause}`;
    byCause.set(key, [...(byCause.get(key) ?? []), app]);
  }
  return [...byCause.values()].map((hit) => {
    const [{ name, health, cause = "", shed, target }] = hit, { level, one, many, doing } = healths[health];
    const lag = Math.max(...hit.map((app) => app.lag));
    const named = cause.split(" than it gets on ")[1]?.split(/,? /) ?? [];
    const short = hosts.filter((host) => starved(host) && named.includes(host.name));
    return {
      level,
      app: name,
      what: subject(hit, one, many),
      why: [
        health === "failed" ? cause : sentence(cause),
        lag >= 1 && health === "behind" && `Records wait ${duration(lag)}.`,
        short.length > 0 && `${subject(short, "gets less CPU than it lends", "get less CPU than they lend")}.`,
      ].filter(Boolean).join(" "),
      doing: health === "shedding" ? `Shedding ${percent(shed)} of ${name}'s records, to hold its latency at ${seconds(target)}.` : doing,
    };
  });
}

/** @param {View} view @returns {Finding} */
function calm({ apps, plan, replans }) {
  const running = apps.filter((app) => app.state === "running" && app.health !== "paused");
  if (running.length === 0) {
    const why = apps.length > 0 ? "Every application is done or paused." : "No application is deployed.";
    return { level: "quiet", what: "Nothing is running", why, doing: "Waiting for weir deploy." };
  }
  if (plan?.bottleneck && plan.headroom < 0 && running.some((app) => app.progress > 0)) {
    return { level: "good", what: "Running at full speed", why: `The limit is ${plan.bottleneck}.`, doing: "Files are read as fast as they are processed." };
  }
  const last = replans?.at(-1);
  return {
    level: "good",
    what: "Nothing is in trouble",
    why: `Every application keeps up.${plan && plan.headroom > 0 ? ` At the last plan, all rates could grow ${headroom(plan.headroom)} and still fit.` : ""}`,
    doing: last ? `Re-planned at ${clock(unix(last.time))}: ${last.cause}.` : "Watching rates and costs.",
  };
}
