// Files that are chosen or dropped, and those inside dropped folders.
import { byId } from "./dom.js";

const NOT_A_FILM = /^(\..*|DICOMDIR|Thumbs\.db|desktop\.ini)$/i;
const promised = (call) => new Promise((resolve) => call(resolve, () => resolve([])));

async function filesIn(entry) {
  if (entry.isFile) return promised((...callbacks) => entry.file(...callbacks));
  const [reader, entries] = [entry.createReader(), []];
  for (let some; (some = await promised((...callbacks) => reader.readEntries(...callbacks))).length;) {
    entries.push(...some.filter(({ name }) => !NOT_A_FILM.test(name)));
  }
  entries.sort((a, b) => a.name.localeCompare(b.name, undefined, { numeric: true }));
  return (await Promise.all(entries.map(filesIn))).flat();
}

export function listenForFiles(take) {
  const chooser = byId("files");
  byId("add").onclick = byId("choose").onclick = () => chooser.click();
  chooser.onchange = () => {
    take([...chooser.files]);
    chooser.value = "";
  };
  document.ondragover = (event) => {
    event.preventDefault();
    document.body.classList.add("dragging");
  };
  document.ondragleave = () => document.body.classList.remove("dragging");
  document.ondrop = async (event) => {
    event.preventDefault();
    document.body.classList.remove("dragging");
    const found = [...event.dataTransfer.items].map((item) => {
      const entry = item.webkitGetAsEntry();
      return entry?.isDirectory ? filesIn(entry) : (item.getAsFile() ?? []);
    });
    take((await Promise.all(found)).flat());
  };
}
