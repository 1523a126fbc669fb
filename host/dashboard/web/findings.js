// Says whether anything is wrong, why, and what Weir is doing about it.

import { html } from "./dom.js";
import { clock, headroom, percent, rate, seconds, sentence, subject, unix } from "./format.js";
import { appLink, starved } from "./overview.js";

/** The worst come first. @param {View} view @returns {Finding[]} */
export function findings(view) {
  const found = [noLeader, hostsDown, failed, waiting, shedding, missing, queueing].flatMap((check) => check(view) ?? []);
  return found.length > 0 ? found : [calm(view)];
}

/** @param {string} reason @param {View | undefined} last @returns {Finding} */
export const unreachable = (reason, last) => ({
  level: "bad",
  what: last ? "The connection is lost" : "Nothing to show yet",
  why: sentence(reason),
  doing: last ? `The figures are those of ${clock(last.time)}. This page keeps trying.` : "This page keeps trying.",
});

/** @param {Finding} finding */
export const findingRow = ({ level, what, why, doing, app }) =>
  html("div", { class: `finding ${level}` },
    html("h2", {}, app ? html("a", { href: appLink(app) }, what) : what),
    html("p", {}, html("b", {}, "Why"), why),
    html("p", {}, html("b", {}, "Response"), doing));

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

/** @param {View} view @returns {Finding | undefined} */
function failed({ apps }) {
  const hit = apps.filter((app) => app.state === "failed");
  if (hit.length === 0) return undefined;
  return {
    level: "bad",
    app: hit[0].name,
    what: subject(hit, "has failed", "have failed"),
    why: `${hit[0].name}: ${hit[0].error?.split("\n")[0]}`,
    doing: "Other applications carry on. Mend the cause and deploy again.",
  };
}

/** @param {View} view @returns {Finding | undefined} */
function waiting({ apps }) {
  const hit = apps.filter((app) => app.state === "running" && app.waiting);
  if (hit.length === 0) return undefined;
  return {
    level: "warn",
    app: hit[0].name,
    what: subject(hit, "is held up", "are held up"),
    why: `${hit[0].name} waits for ${hit[0].waiting}.`,
    doing: "Weir keeps trying, and carries on from where it stopped.",
  };
}

/** @param {View} view */
function shortage({ plan, hosts }) {
  const short = hosts.filter(starved);
  const limit = plan?.bottleneck ? `No routing can carry the rates. The limit is ${plan.bottleneck}.` : "Records arrive faster than they are delivered.";
  if (short.length === 0) return limit;
  return `${limit} ${subject(short, "gets less CPU than it lends", "get less CPU than they lend")}.`;
}

/** @param {View} view @returns {Finding | undefined} */
function shedding(view) {
  const hit = view.apps.filter((app) => app.shedding).toSorted((a, b) => b.now.shed - a.now.shed);
  if (hit.length === 0) return undefined;
  const { name, now } = hit[0];
  return {
    level: "warn",
    app: name,
    what: subject(hit, "is overloaded", "are overloaded"),
    why: shortage(view),
    doing: `Shedding ${percent(now.shed)} of ${name}'s records at random, to hold its latency at ${seconds(now.target)}.`,
  };
}

/** @param {View} view @returns {Finding | undefined} */
function missing(view) {
  const hit = view.apps.filter((app) => app.now.missed > 0);
  if (hit.length === 0) return undefined;
  return {
    level: "bad",
    app: hit[0].name,
    what: subject(hit, "is missing records", "are missing records"),
    why: shortage(view),
    doing: `The paced source of ${hit[0].name} cannot wait. ${rate(hit[0].now.missed)} overrun its buffer, and are counted.`,
  };
}

/** @param {View} view @returns {Finding | undefined} */
function queueing(view) {
  const running = view.apps.filter((app) => app.state === "running");
  const answered = running.some((app) => app.shedding || app.now.missed > 0);
  if (!view.plan?.bottleneck || view.plan.headroom >= 0 || running.length === 0 || answered) return undefined;
  if (running.every((app) => app.progress > 0)) {
    return { level: "good", what: "Running at full speed", why: `The limit is ${view.plan.bottleneck}.`, doing: "Files are read as fast as they are processed." };
  }
  return { level: "warn", what: "The cluster is overloaded", why: shortage(view), doing: "Queueing, and pushing back on the sources. Nothing is being shed." };
}

/** @param {View} view @returns {Finding} */
function calm({ apps, plan, replans }) {
  if (!apps.some((app) => app.state === "running")) {
    const why = apps.length > 0 ? "Every application has reached the end of its input." : "No application is deployed.";
    return { level: "quiet", what: "Nothing is running", why, doing: "Waiting for weir deploy." };
  }
  const last = replans?.at(-1);
  return {
    level: "good",
    what: "Nothing is overloaded",
    why: plan ? `At the last plan, all rates could grow ${headroom(Math.max(0, plan.headroom))} and still fit.` : "Costs are still being measured.",
    doing: last ? `Re-planned at ${clock(unix(last.time))}: ${last.cause}.` : "Watching rates and costs.",
  };
}
