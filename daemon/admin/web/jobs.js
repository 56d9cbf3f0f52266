import { bar, count, h, percent, table } from "./dom.js";

// A job with more ranks than MAX_ROWS gets a square for each, and rows for the WORST_ROWS that matter most.
const MAX_ROWS = 16;
const WORST_ROWS = 5;
const WAIT_LEVELS = [0.05, 0.2, 0.5];

export function toneOf(verdict) {
  if (verdict.cause === "silent" || verdict.cause === "stalled") return "bad";
  if (verdict.waiting) return "warn";
  return verdict.cause === "fed" ? "good" : "calm";
}

export const jobTitle = (job) => (job.job ? `${job.job} · loader ${job.name}` : "Loader without a job");

// Commands stand between backticks in a verdict.
export const prose = (text = "") => text.split("`").map((part, i) => (i % 2 ? h("code", {}, part) : part));

const position = (rank) => rank.epoch * rank.steps + rank.step;
const rankName = (rank) => (rank.rank < 0 ? "auto" : rank.rank);
const straggles = (job, rank) => job.straggler?.rank === rank.rank && job.straggler.daemon === rank.daemon;

function row(job, rank) {
  const slowest = straggles(job, rank);
  const host = [rank.daemon, slowest && h("span", { class: "pill warn" }, "straggler")];
  if (rank.meeting) return { cells: [rankName(rank), host, "", "", h("span", { class: "pill calm" }, "meeting"), "", ""] };
  return {
    tone: slowest ? "straggler" : "",
    cells: [
      rank.rank, host, count(rank.shard), rank.epoch,
      h("div", { class: "gauge" }, bar(rank.step / rank.steps), `${count(rank.step)} of ${count(rank.steps)}`),
      rank.rate.toFixed(1),
      h("div", { class: "gauge short" }, bar(rank.wait, "warn"), percent(rank.wait)),
    ],
  };
}

function square(job, rank) {
  const level = rank.meeting ? "meeting" : `level${WAIT_LEVELS.filter((least) => rank.wait >= least).length}`;
  const state = rank.meeting ? "meeting" : `epoch ${rank.epoch}, step ${rank.step} of ${rank.steps}, waits ${percent(rank.wait)}`;
  return h("i", { class: `square ${level} ${straggles(job, rank) ? "straggler" : ""}`, title: `Rank ${rankName(rank)}: ${state}` });
}

function squares(job) {
  const hosts = new Map();
  for (const rank of job.ranks) hosts.set(rank.daemon, [...(hosts.get(rank.daemon) ?? []), rank]);
  const steps = job.ranks.find((rank) => !rank.meeting)?.steps;
  return [
    h("div", { class: "hosts" }, [...hosts].map(([name, ranks]) =>
      h("div", {},
        h("span", { title: name }, name),
        h("div", {}, ranks.map((rank) => square(job, rank))),
        steps && bar((Math.min(...ranks.map(position)) % steps) / steps)))),
    h("p", { class: "legend" }, "Time that each rank waits:",
      [`under ${percent(WAIT_LEVELS[0])}`, ...WAIT_LEVELS.map((least) => `${percent(least)} or more`)].map((text, level) =>
        h("span", {}, h("i", { class: `square level${level}` }), text)),
      h("span", {}, h("i", { class: "square straggler" }), "straggler")),
  ];
}

export function jobCard(job, verdict, explain) {
  const many = job.ranks.length > MAX_ROWS;
  const byConcern = (a, b) => straggles(job, b) - straggles(job, a) || b.wait - a.wait || position(a) - position(b);
  const listed = many ? job.ranks.toSorted(byConcern).slice(0, WORST_ROWS) : job.ranks;
  return h("section", { class: "card job" },
    h("div", { class: "heading" },
      h("h2", {}, jobTitle(job)),
      h("span", { class: "muted" }, `world size ${job.world_size}`),
      h("span", { class: `pill ${toneOf(verdict)}` }, verdict.waiting ? "waiting for data" : verdict.cause)),
    explain && verdict.host && h("p", { class: "muted" }, prose([verdict.summary, verdict.reason, verdict.remedy].join(" "))),
    many && squares(job),
    table(["Rank ", "Host", "Shard ", "Epoch ", "Step", "Batches/s ", "Wait"], listed.map((rank) => row(job, rank))),
    many && h("p", { class: "muted" }, `The ${WORST_ROWS} of ${job.ranks.length} ranks that wait or trail the most.`));
}
