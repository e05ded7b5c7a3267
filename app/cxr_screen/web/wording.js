// Results in words. The classes and their wording are the service's; nothing is decided here.
import { html } from "./dom.js";
import { catalogue } from "./service.js";

// In the order in which they need a reader's attention.
export const STANDINGS = {
  present: { mark: "▲", count: "flagged" },
  uncertain: { mark: "?", count: "uncertain" },
  failed: { mark: "✕", count: "not analysed" },
  waiting: { mark: "…", count: "waiting" },
  absent: { mark: "○", count: "not flagged" },
};

export const marked = (standing, words) =>
  html("span", { class: standing }, html("i", { class: "mark", "aria-hidden": true }, STANDINGS[standing].mark), words);

// What a finding looks for, as it is written inside a sentence.
export const subjectOf = ({ classes, positive }) =>
  classes[positive].replace(/^[A-Z](?=[a-z])/, (letter) => letter.toLowerCase());

export function answerOf(finding, result) {
  const undecided = result.class === "indeterminate";
  const notes = [result.level, result.borderline && "borderline"].filter(Boolean).join(", ");
  const words = finding.classes[result.class] + (undecided ? ` for ${subjectOf(finding)}` : "");
  const standing =
    result.class === finding.positive ? "present" : undecided || result.borderline ? "uncertain" : "absent";
  return { finding, result, undecided, standing, words: words + (notes && ` (${notes})`) };
}

export const answersOf = (film) =>
  catalogue.findings.flatMap((finding) => {
    const result = film.results?.[finding.name];
    return result ? [answerOf(finding, result)] : [];
  });

export function standingOf(film) {
  if (film.state !== "done") return film.pending ? "waiting" : "failed";
  const standings = answersOf(film).map(({ standing }) => standing);
  return Object.keys(STANDINGS).find((standing) => standings.includes(standing));
}

// Null where the service only proposes lines, since a border is hidden.
export const measuredCtr = (result) => (result?.ctr.measured ? result.ctr : null);

export function ratioOf(result) {
  const ctr = measuredCtr(result);
  if (!ctr) return "CTR not measured";
  return `CTR ${ctr.value.toFixed(3)}, ${result.view.value}${ctr.source === "user" ? ", your lines" : ""}`;
}

export function percent(probability) {
  if (probability < 0.01) return "under 1%";
  return probability > 0.99 ? "over 99%" : `${Math.round(probability * 100)}%`;
}

export const signed = (value, digits) =>
  value
    .toFixed(digits)
    .replace(/^(?!-)/, "+")
    .replace("-", "−");

export const dateOf = (source) => source?.study_date?.replace(/^(\d{4})(\d\d)(\d\d)$/, "$1-$2-$3");

// DICOM writes Family^Given^Middle, and puts = between spellings in other scripts.
function nameOf(source) {
  const spelling = source.patient_name?.split("=").find(Boolean) ?? "";
  const [family, ...others] = spelling.split("^").filter(Boolean);
  return [family, others.join(" ")].filter(Boolean).join(", ");
}

export function identityOf({ source, picture }) {
  if (!source) return picture ? "Not DICOM: no patient or date" : "";
  const id = source.patient_id ? `ID ${source.patient_id}` : "No ID";
  return [dateOf(source) ?? "No date", nameOf(source) || "No name", id].join(" · ");
}

export const warningItems = (warnings) =>
  [...new Set(warnings.map(({ message }) => message))].map((message) => html("li", {}, message));
