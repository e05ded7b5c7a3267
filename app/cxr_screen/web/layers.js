// The outlines and the regions. Shapes are in source pixels; numbers are placed on the screen.
import { html, svg } from "./dom.js";
import { signed, subjectOf } from "./wording.js";

const REACH = 1; // the log-odds that get the strongest tint, on every film
const STRONGEST_TINT = 0.5;

export const outlineShapes = (outlines) =>
  Object.entries(outlines).map(([organ, points]) => svg("polygon", { class: organ, points: points.join(" ") }));

export const regionShapes = (regions) =>
  regions.map(({ polygon, contribution }) =>
    svg("polygon", {
      points: polygon.join(" "),
      class: contribution > 0 ? "for" : "against",
      "fill-opacity": STRONGEST_TINT * Math.min(Math.abs(contribution) / REACH, 1),
    }),
  );

export const regionNumbers = (regions, matrix) =>
  regions.map(({ box: [left, top, width, height], contribution }) => {
    const { x, y } = matrix.transformPoint({ x: left + width / 2, y: top + height / 2 });
    return svg("text", { x, y: y + 4 }, signed(contribution, 2));
  });

export const regionLegend = (finding) => [
  `−${REACH} against`,
  html("i"),
  `+${REACH} for ${subjectOf(finding)}, in log-odds. The model's attribution, not the place of disease.`,
];
