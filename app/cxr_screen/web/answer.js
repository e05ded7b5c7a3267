// The result in words and figures. Never "normal": nothing else was looked for.
import { byId, html, svg } from "./dom.js";

const BANDS = [["small", "#3b6f8f"], ["usual", "#56b4e9"], ["mild", "#f0e442"], ["moderate", "#e69f00"], ["severe", "#d55e00"]];
const GRA = { normal: "no cardiomegaly", mild_moderate: "mild or moderate", severe: "severe" };
const percent = (probability) => `${Math.round(probability * 100)}%`;
const length = ([[x1, y1], [x2, y2]]) => Math.hypot(x2 - x1, y2 - y1);

export function headline(result) {
  const clear = result.ctr ? "No cardiomegaly" : "No COVID-like pattern";
  const names = { normal: clear, cardiomegaly: "Cardiomegaly", covid_like: "COVID-like pattern", indeterminate: "Indeterminate" };
  const notes = [result.level, result.borderline && "borderline"].filter(Boolean).join(", ");
  return names[result.class] + (notes && ` (${notes})`);
}

function bandChart(limits, value, interval) {
  const edges = [limits[0] - 0.07, ...limits, limits[3] + 0.1];
  const x = (ratio) => 4 + 312 * Math.min(Math.max((ratio - edges[0]) / (edges[5] - edges[0]), 0), 1);
  return [
    ...BANDS.flatMap(([name, fill], index) => [
      svg("rect", { x: x(edges[index]), y: 18, width: x(edges[index + 1]) - x(edges[index]) - 1, height: 10, fill }),
      svg("text", { x: x((edges[index] + edges[index + 1]) / 2), y: 54 }, name),
    ]),
    ...limits.map((limit) => svg("text", { x: x(limit), y: 41 }, limit.toFixed(2))),
    svg("path", { d: interval ? `M${x(interval[0])} 4v8m0-4H${x(interval[1])}m0-4v8` : "", stroke: "#fff", fill: "none" }),
    svg("path", { d: `M${x(value)} 2v28`, stroke: "#fff", "stroke-width": 2.5 }),
  ];
}

export function showMeasurement({ ctr }, lines, corrected) {
  const value = corrected ? length(lines.heart) / Math.max(length(lines.thorax), 1) : ctr.value;
  const [low, high] = ctr.interval.map((limit) => limit.toFixed(3));
  byId("ctr").value = value.toFixed(3);
  byId("ctr-note").textContent = corrected
    ? `from your lines. The class above rests on the model's ${ctr.value.toFixed(3)}.`
    : `90% interval ${low} to ${high}`;
  byId("bands").toggleAttribute("hidden", !ctr.band_limits);
  if (ctr.band_limits) byId("bands").replaceChildren(...bandChart(ctr.band_limits, value, !corrected && ctr.interval));
  const width = (name) => {
    const { start, end, mm } = ctr[name];
    const drawn = length(lines[name]);
    return mm ? `${Math.round((mm * drawn) / length([start, end]))} mm` : `${Math.round(drawn)} pixels`;
  };
  byId("widths").textContent = `Heart ${width("heart")}, thorax ${width("thorax")}`;
  byId("reset").hidden = !corrected;
}

export function showAnswer(result) {
  const { view, models } = result;
  const seen = view ? ` ${view.value} view, from the ${view.source}.` : "";
  byId("summary").textContent = `Probability ${percent(result.probability)}.${seen} Nothing else was looked for.`;
  byId("warnings").replaceChildren(...result.warnings.map(({ message }) => html("li", {}, message)));
  const answers = [
    ["Gray-relational", models.gra && GRA[models.gra.class]],
    ["CNN", models.cnn && percent(models.cnn.probability)],
    ["16-input CNN", percent(models.mi_cnn.probability)],
  ];
  byId("models").replaceChildren(
    ...answers.filter(([, answer]) => answer).flatMap(([name, answer]) => [html("dt", {}, name), html("dd", {}, answer)]),
  );
}
