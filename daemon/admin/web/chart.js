import { h } from "./dom.js";

export const HISTORY_SECONDS = 600;
const [WIDTH, HEIGHT] = [600, 100];
const GAP_SECONDS = 5;

// ceiling is the next round number, so that the axis does not move with every point.
function ceiling(value) {
  const unit = 10 ** Math.floor(Math.log10(value));
  return unit * [1, 1.5, 2, 3, 4, 6, 8, 10].find((step) => step * unit >= value);
}

// chart draws one measure of the history. The line breaks where the page was not looking.
export function chart({ title, history, measure, format, least, tone = "" }) {
  const now = history.at(-1);
  const minutes = Math.min(Math.ceil((now.at - history[0].at) / 60) || 1, HISTORY_SECONDS / 60);
  const top = ceiling(Math.max(least, ...history.map(measure)));
  const x = (point) => (WIDTH * (1 - (now.at - point.at) / (60 * minutes))).toFixed(1);
  const y = (point) => (HEIGHT * (1 - measure(point) / top)).toFixed(1);

  const runs = [];
  history.forEach((point, i) => {
    if (i === 0 || point.at - history[i - 1].at > GAP_SECONDS) runs.push([]);
    runs.at(-1).push(point);
  });
  const line = (run) => `M${run.map((point) => `${x(point)} ${y(point)}`).join("L")}h0`;
  const area = (run) => `${line(run)}V${HEIGHT}H${x(run[0])}Z`;

  return h("section", { class: `card chart ${tone}` },
    h("h2", {}, title),
    h("p", { class: "figure" }, format(measure(now))),
    h("div", { class: "axis" }, h("span", {}, format(top))),
    h("svg", { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, preserveAspectRatio: "none", role: "img", "aria-label": `${title} over time` },
      [0, HEIGHT / 2, HEIGHT].map((level) => h("line", { x2: WIDTH, y1: level, y2: level })),
      h("path", { class: "area", d: runs.map(area).join("") }),
      h("path", { class: "line", d: runs.map(line).join("") })),
    h("div", { class: "axis" }, h("span", {}, `${minutes} min ago`), h("span", {}, "now")));
}
