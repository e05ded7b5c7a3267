// The selected film's result: every finding, what the reader may set, and the downloads.
import { byId, html, put, save, show } from "./dom.js";
import { showMeasurement } from "./measurement.js";
import { catalogue, request } from "./service.js";
import { answersOf, identityOf, marked, percent, subjectOf, warningItems } from "./wording.js";

const DICOM = "application/dicom";
const FORMAT_NAMES = {
  overlay: "Overlay",
  sr: "DICOM report",
  sc: "DICOM image",
  seg: "DICOM segmentation",
  gsps: "DICOM lines",
  zip: "JSON and overlay",
};
const MODEL_NAMES = { gra: "Gray-relational", cnn: "CNN", mi_cnn: "16-input CNN", encoder: "Outline encoder" };
const MODEL_CLASSES = { normal: "not enlarged", mild_moderate: "mild or moderate" };
const VIEW_SOURCES = { request: "as you set it", header: "from the header", image: "judged from the picture" };
const form = byId("overrides");
let film;
let shownVersion;

function card({ finding, result, undecided, standing, words }) {
  // Rounded alike, the two would not show which side of the threshold the film is on.
  const close = percent(result.probability) === percent(result.threshold);
  const stated = close ? (share) => `${(share * 100).toFixed(2)}%` : percent;
  const chance = `Probability of ${subjectOf(finding)}: ${stated(result.probability)}`;
  const limit = `flagged from ${stated(result.threshold)}`;
  const note = undecided ? html("p", {}, result.reason) : html("p", { class: "hint" }, `${chance}, ${limit}`);
  return html("div", { class: "finding" }, html("h3", {}, marked(standing, words)), note);
}

function modelAnswers({ finding, result }) {
  const rows = Object.entries(result.models ?? {}).flatMap(([name, answer]) => {
    const said = answer?.class ? (MODEL_CLASSES[answer.class] ?? answer.class) : answer && percent(answer.probability);
    return said ? [html("dt", {}, MODEL_NAMES[name] ?? name), html("dd", {}, said)] : [];
  });
  return rows.length ? [html("h3", {}, `Probability or class of ${subjectOf(finding)}`), html("dl", {}, ...rows)] : [];
}

// The film is held here, so that a late error lands on it and not on the one then selected.
async function download(film, format, type) {
  const query = { ...film.query, format, layer: byId("show-regions").value ? "regions" : "none" };
  const ending = type === DICOM ? "dcm" : type.split(/[/+]/).pop();
  const name = [film.file.name, format !== ending && format, ending].filter(Boolean).join(".");
  film.update({ downloadError: "" });
  try {
    save(await request("screen", { query, body: film.file, type }), name);
  } catch (error) {
    film.update({ downloadError: `Nothing was downloaded. ${error.message}` });
  }
}

function showDownloads() {
  const formats = Object.entries(catalogue.formats);
  if (!byId("downloads").children.length) {
    for (const [format, type] of formats) {
      const button = html("button", { type: "button" }, FORMAT_NAMES[format] ?? format.toUpperCase());
      button.onclick = () => download(film, format, type);
      byId("downloads").append(button);
    }
  }
  formats.forEach(([, type], index) => {
    const button = byId("downloads").children[index];
    button.disabled = type === DICOM && !film.source;
    button.title = button.disabled ? byId("needs-dicom").textContent.trim() : "";
  });
  show("needs-dicom", !film.source);
  put("download-error", film.downloadError);
}

export function showAnswer(selected) {
  if (selected === film && film.version === shownVersion) return;
  if (selected !== film) for (const field of form.elements) field.value = selected.overrides[field.name] ?? "";
  [film, shownVersion] = [selected, selected.version];
  const answers = film.state === "failed" ? [] : answersOf(film);
  const reasons = answers.map(({ result }) => result.reason);
  const warnings = answers.flatMap(({ result }) => result.warnings);
  const view = film.state === "done" && film.sizing?.view;
  const scope = "Probabilities are at even prior odds. Nothing else was looked for.";

  put("name", film.file.name);
  put("identity", identityOf(film));
  put("error", film.error && `Not analysed. ${film.error}`);
  put("progress", film.pending && (film.results ? "Updating the result…" : "Screening…"));
  show("retry", film.state === "failed");
  show("cancel", film.pending && !film.results);
  byId("findings").ariaBusy = film.pending;
  put("findings", ...answers.map(card), answers.length && html("p", { class: "hint" }, scope));
  put("warnings", ...warningItems(warnings.filter(({ message }) => !reasons.includes(message))));
  put("view-note", view && `Read as ${view.value}, ${VIEW_SOURCES[view.source]}.`);
  put("models", ...answers.filter(({ undecided }) => !undecided).flatMap(modelAnswers));
  show("saving", answers.length);
  showMeasurement(film);
  showDownloads();
}

form.onchange = () => film.screen({ overrides: Object.fromEntries(new FormData(form)) });
form.onsubmit = (event) => event.preventDefault();
byId("retry").onclick = () => film.screen();
byId("cancel").onclick = () => film.cancel();
byId("accept").onclick = () => film.screen({ drawn: film.lines });
byId("restore").onclick = () => film.screen({ drawn: {} });
