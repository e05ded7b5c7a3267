// The worklist as a table, with the reader's corrections. Columns are named as the batch command's are.
import { catalogue } from "./service.js";
import { dateOf, measuredCtr } from "./wording.js";

const FORMULA = /^(\s*[=+\-@]|[\t\r])/;
const BYTE_ORDER_MARK = "\ufeff"; // makes a spreadsheet read UTF-8

// A leading quote stops a spreadsheet from running the cell as a formula.
function cell(value) {
  if (typeof value === "number") return value;
  const text = String(value ?? "");
  return `"${FORMULA.test(text) ? "'" : ""}${text.replaceAll('"', '""')}"`;
}

function row(film) {
  const done = film.state === "done";
  const sizing = done ? film.sizing : null;
  const ctr = measuredCtr(sizing);
  const findings = catalogue.findings.flatMap(({ name, classes }) => {
    const result = done ? film.results[name] : null;
    return [
      [`${name}_finding`, result ? classes[result.class] : "Not analysed"],
      [`${name}_probability`, result?.reason ? null : result?.probability],
      [`${name}_warnings`, result?.warnings.map(({ code }) => code).join(" ")],
      [`${name}_reason`, result?.reason],
    ];
  });
  return {
    file: film.file.name,
    patient_name: film.source?.patient_name,
    patient_id: film.source?.patient_id,
    study_date: dateOf(film.source),
    accession_number: film.source?.accession_number,
    ...Object.fromEntries(findings),
    level: sizing?.level,
    borderline: sizing?.borderline,
    ctr: ctr?.value,
    ctr_low: ctr?.interval[0],
    ctr_high: ctr?.interval[1],
    ctr_source: ctr?.source,
    ctr_model_value: ctr?.model_value,
    heart_mm: ctr?.heart.mm,
    thorax_mm: ctr?.thorax.mm,
    view: sizing?.view.value,
    reason: film.pending ? "Screening had not finished." : film.error,
    model_version: done ? Object.values(film.results)[0].model_version : null,
    notice: catalogue.notice,
  };
}

export function worklistCsv(films) {
  const rows = films.map(row);
  const lines = [Object.keys(rows[0]), ...rows.map(Object.values)].map((cells) => `${cells.map(cell).join(",")}\r\n`);
  return new Blob([BYTE_ORDER_MARK, ...lines], { type: "text/csv" });
}
