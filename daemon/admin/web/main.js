import { HISTORY_SECONDS, chart } from "./chart.js";
import { bar, bytes, count, h, patch, percent, sum, table } from "./dom.js";
import { jobCard, jobTitle, prose, toneOf } from "./jobs.js";

const REFRESH_MS = 1000;
const PATIENCE_MS = 8000;
const MAX_BAD_FILES = 20;

let history = [];

function remember(status, reports) {
  const samples = sum(reports, (m) => m.recent.samples);
  const point = {
    at: Date.now() / 1000,
    samples,
    wait: Math.max(0, ...status.verdicts.map((verdict) => verdict.wait)),
    hits: samples && 1 - sum(reports, (m) => m.recent.misses) / samples,
  };
  history = [...history.filter(({ at }) => at <= point.at && at > point.at - HISTORY_SECONDS), point];
}

function banner({ verdict, jobs }) {
  return h("section", { class: `verdict ${toneOf(verdict)}` },
    jobs.length > 1 && verdict.cause !== "fed" && h("p", { class: "muted" }, jobTitle(verdict)),
    h("h2", {}, verdict.summary),
    verdict.reason && h("p", {}, verdict.reason),
    verdict.remedy && h("p", {}, h("strong", {}, "What to do: "), prose(verdict.remedy)));
}

function uptime(started) {
  const minutes = Math.max(0, Math.floor((Date.now() - Date.parse(started)) / 60000));
  if (minutes < 120) return `${minutes} min`;
  return minutes < 2880 ? `${Math.floor(minutes / 60)} h` : `${Math.floor(minutes / 1440)} days`;
}

function memberRow(m) {
  const state = (tone, text) => h("span", { class: `pill ${tone}` }, text);
  if (!m.recent) return { cells: [m.name, state("bad", m.alive ? "silent" : "lost"), ...Array(7).fill("")] };
  const { decode, prepare, draw } = m.recent.stages;
  const full = m.cache.bytes / m.cache.budget;
  return {
    cells: [
      h("span", { title: m.addr ?? "" }, m.name),
      m.problems ? state("warn", "has problems") : state("good", "ready"),
      m.version, uptime(m.started), `${m.threads} ${m.cpu}`, percent(Math.min((decode + prepare + draw) / m.threads, 1)),
      h("div", { class: "gauge wide" }, bar(full, full > 0.95 ? "warn" : ""), `${bytes(m.cache.bytes)} of ${bytes(m.cache.budget)}`),
      m.streams.length, count(m.recent.samples),
    ],
  };
}

function membersCard({ members, verdict }) {
  const troubled = (m) => Boolean(!m.recent || m.problems || (members.length > 12 && m.name === verdict.host));
  return h("section", { class: "card members" },
    h("div", { class: "heading" }, h("h2", {}, "Members"),
      h("span", { class: "muted" }, `${members.filter((m) => m.recent).length} of ${members.length} ready`)),
    members.map((m) => m.problems?.map((problem) => h("p", { class: "problem" }, `${m.name}: ${problem}`))),
    table(["Name", "State", "Version", "Up ", "Threads", "Busy ", "Cache", "Streams ", "Samples/s "],
      members.toSorted((a, b) => troubled(b) - troubled(a)).map(memberRow)));
}

function badFilesCard(reports) {
  // Each host's latest comes first, so that one host cannot crowd out the others.
  const files = reports.flatMap((m) => (m.produce.recent_bad ?? []).toReversed().map((bad, age) => ({ ...bad, age, host: m.name })));
  const latest = files.sort((a, b) => a.age - b.age).slice(0, MAX_BAD_FILES);
  return latest.length > 0 && h("section", { class: "card files" },
    h("div", { class: "heading" }, h("h2", {}, "Recent unreadable files")),
    table(["Host", "File", "Reason"], latest.map((bad) => ({ cells: [bad.host, h("code", {}, bad.path), bad.reason] }))));
}

function draw(status) {
  const reports = status.members.filter((m) => m.recent);
  remember(status, reports);
  patch(document.querySelector("main"), h("main", {},
    banner(status),
    h("div", { class: "charts" },
      chart({ title: "Samples a second", history, measure: (p) => p.samples, format: count, least: 10 }),
      chart({ title: "Longest wait for data", history, measure: (p) => p.wait, format: percent, least: 1, tone: "warn" }),
      chart({ title: "Rows from the cache", history, measure: (p) => p.hits, format: percent, least: 1, tone: "good" })),
    status.jobs.map((job, i) => jobCard(job, status.verdicts[i], status.jobs.length > 1)),
    membersCard(status),
    badFilesCard(reports)));
}

async function refresh() {
  const link = (tone, text) => patch(document.getElementById("link"), h("span", { id: "link", role: "status", class: tone }, text));
  try {
    const response = await fetch("status", { signal: AbortSignal.timeout(PATIENCE_MS) });
    if (!response.ok) throw new Error((await response.text()).trim());
    const status = await response.json();
    draw(status);
    link("good", `Live from ${status.daemon}`);
  } catch (error) {
    document.querySelector("main").className = "stale";
    link("bad", `No answer from the daemon: ${error.message}`);
  }
}

// A hidden tab costs the cluster nothing.
for (;;) {
  if (!document.hidden) await refresh();
  await new Promise((resolve) => setTimeout(resolve, REFRESH_MS));
}
