// The film, its layers, and the four measuring points. Units are source pixels.
import { byId, svg } from "./dom.js";

const STEPS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const canvas = byId("film");

function regionLayer(regions) {
  const reach = Math.max(0.5, ...regions.map((region) => Math.abs(region.contribution)));
  const tiles = regions.map(({ id, box: [x, y, width, height], contribution }) =>
    svg(
      "rect",
      { x, y, width, height, class: contribution > 0 ? "for" : "against", opacity: (0.45 * Math.abs(contribution)) / reach },
      svg("title", {}, `${id}: ${contribution.toFixed(2)}`),
    ),
  );
  return svg("g", { id: "regions" }, ...tiles);
}

function measuringLine(name, ends, size, onChange) {
  // A diameter stays level: along it one end moves, and across it both do.
  const across = Math.abs(ends[1][0] - ends[0][0]) >= Math.abs(ends[1][1] - ends[0][1]) ? 1 : 0;
  const line = svg("line", { class: name });
  const points = ["right", "left"].map((side) =>
    svg("circle", { class: name, r: Math.max(...size) / 80, tabindex: 0, role: "slider", "aria-label": `${name}, patient's ${side} edge`, "aria-valuemin": 0, "aria-valuemax": size[1 - across] }),
  );
  const place = () =>
    ends.forEach(([x, y], index) => {
      line.setAttribute(`x${index + 1}`, x);
      line.setAttribute(`y${index + 1}`, y);
      points[index].setAttribute("cx", x);
      points[index].setAttribute("cy", y);
      points[index].setAttribute("aria-valuenow", Math.round(ends[index][1 - across]));
    });
  const move = (index, position) => {
    ends[index] = position.map((value, axis) => Math.min(Math.max(value, 0), size[axis]));
    ends[1 - index][across] = ends[index][across];
    place();
    onChange();
  };
  points.forEach((point, index) => {
    point.onpointerdown = (event) => point.setPointerCapture(event.pointerId);
    point.onpointermove = (event) => {
      if (!point.hasPointerCapture(event.pointerId)) return;
      const { x, y } = new DOMPoint(event.clientX, event.clientY).matrixTransform(canvas.getScreenCTM().inverse());
      move(index, [x, y]);
    };
    point.onkeydown = (event) => {
      if (!STEPS[event.key]) return;
      event.preventDefault();
      const step = Math.max(...size) / (event.shiftKey ? 100 : 1000);
      move(index, ends[index].map((value, axis) => value + STEPS[event.key][axis] * step));
    };
  });
  place();
  return svg("g", {}, line, ...points);
}

export function showLayers() {
  for (const layer of ["outlines", "regions"]) {
    byId(layer)?.toggleAttribute("hidden", !byId(`show-${layer}`).checked);
  }
  byId("legend").hidden = !byId("show-regions").checked;
}

// `lines` maps a name to its two ends, and is changed in place as the reader moves them.
export function showFilm({ preview, regions }, lines, onChange) {
  const { image, width, height, outlines } = preview;
  const polygons = Object.entries(outlines).map(([organ, points]) => svg("polygon", { class: organ, points: points.join(" ") }));
  canvas.setAttribute("viewBox", `0 0 ${width} ${height}`);
  canvas.replaceChildren(
    svg("image", { href: image, width, height, preserveAspectRatio: "none" }),
    regionLayer(regions),
    svg("g", { id: "outlines" }, ...polygons),
    ...Object.entries(lines).map(([name, ends]) => measuringLine(name, ends, [width, height], onChange)),
  );
  showLayers();
}
