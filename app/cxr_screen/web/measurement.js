// The CTR of the selected film, on its bands.
import { byId, clamp, put, show, svg } from "./dom.js";
import { measuredCtr } from "./wording.js";

const BANDS = { small: "#3b6f8f", usual: "#56b4e9", mild: "#f0e442", moderate: "#e69f00", severe: "#d55e00" };
const HOW_TO = "Drag a point on the film to correct it, or focus it and use the arrow keys.";
const PROPOSED = "Dashed lines are only a starting point. If you can see the borders, move or accept the lines.";
const length = ([[x1, y1], [x2, y2]]) => Math.hypot(x2 - x1, y2 - y1);

function bandChart(limits, value, interval) {
  const edges = [limits[0] - 0.07, ...limits, limits[3] + 0.1];
  const x = (ratio) => 4 + 312 * clamp((ratio - edges[0]) / (edges[5] - edges[0]), 0, 1);
  const whiskers = interval ? `M${x(interval[0])} 4v8m0-4H${x(interval[1])}m0-4v8` : "";
  return [
    ...Object.entries(BANDS).flatMap(([name, fill], index) => {
      const [from, to] = [x(edges[index]), x(edges[index + 1])];
      return [
        svg("rect", { x: from, y: 18, width: to - from - 1, height: 10, fill }),
        svg("text", { x: (from + to) / 2, y: 54 }, name),
      ];
    }),
    ...limits.map((limit) => svg("text", { x: x(limit), y: 41 }, limit.toFixed(2))),
    svg("path", { d: whiskers, stroke: "#fff", fill: "none" }),
    svg("path", { d: `M${x(value)} 2v28`, stroke: "#fff", "stroke-width": 2.5 }),
  ];
}

// Until the service has measured a moved line, its last value is stretched with the line.
function estimate({ lines }, ctr) {
  const stretch = (name) => length(lines[name]) / length([ctr[name].start, ctr[name].end]);
  return (ctr.value * stretch("heart")) / stretch("thorax");
}

function noteOn({ source, model_value: model, interval }) {
  const range = `90% interval ${interval.map((limit) => limit.toFixed(3)).join(" to ")}`;
  return source === "user" ? `from your lines; the model's gave ${model.toFixed(3)}. ${range}` : range;
}

function widths(ctr) {
  const width = ({ start, end, mm }) => (mm ? `${Math.round(mm)} mm` : `${Math.round(length([start, end]))} pixels`);
  return `Heart ${width(ctr.heart)}, thorax ${width(ctr.thorax)}`;
}

function currentValue(film) {
  const ctr = film.sizing?.ctr;
  if (ctr && film.pending && Object.keys(film.drawn).length) return estimate(film, ctr);
  return film.state === "done" ? measuredCtr(film.sizing)?.value : undefined;
}

export function currentRatio(film) {
  const value = currentValue(film);
  return value ? `${film.pending ? "≈ " : ""}${value.toFixed(3)}` : "";
}

export function showMeasurement(film) {
  const { ctr } = film.sizing ?? {};
  const drawn = Object.keys(film.drawn).length > 0;
  show("measurement", ctr && (drawn || film.state !== "failed"));
  if (!ctr) return;
  const settled = film.state === "done" && measuredCtr(film.sizing);
  const value = currentValue(film);
  put("ctr", currentRatio(film) || (film.pending ? "…" : "Not measured"));
  put("ctr-note", settled && noteOn(ctr));
  put("widths", settled && widths(ctr));
  put("lines-hint", measuredCtr(film.sizing) ? HOW_TO : PROPOSED);
  show("bands", value && ctr.band_limits);
  if (value && ctr.band_limits) {
    byId("bands").replaceChildren(...bandChart(ctr.band_limits, value, settled && ctr.interval));
  }
  show("accept", film.state === "done" && !settled);
  show("restore", drawn);
}
