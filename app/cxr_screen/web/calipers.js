// The two measuring lines, and the four points by which a reader moves them.
import { clamp, html, svg } from "./dom.js";
import { ARROWS } from "./gestures.js";
import { measuredCtr } from "./wording.js";

const SIDES = ["right", "left"];
const SLIP = 2; // screen pixels: a click that moves less is not a correction
const SHORTEST = 8;
const TICK = 22;
const TYPING_PAUSE_MS = 350;

export class Calipers {
  drawing = svg("g", { class: "lines" });
  points = html("div");
  #viewer;
  #handles = [];

  constructor(viewer) {
    this.#viewer = viewer;
    for (const name of ["heart", "thorax"]) {
      SIDES.forEach((side, end) => {
        const label = `${name}, patient's ${side} edge`;
        const element = html("div", { class: `point ${name}`, role: "slider", tabindex: 0, "aria-label": label });
        const handle = { name, end, element };
        element.onpointerdown = (event) => this.#grab(event);
        element.onkeydown = (event) => this.#nudge(handle, event);
        element.onfocus = () => this.#bringIntoView(handle);
        this.#handles.push(handle);
        this.points.append(element);
      });
    }
  }

  #onScreen([x, y]) {
    return this.#viewer.matrix.transformPoint({ x, y });
  }

  #placeOf({ name, end }) {
    return this.#onScreen(this.#viewer.film.lines[name][end]);
  }

  show(lines) {
    const { film } = this.#viewer;
    this.points.hidden = !lines.heart;
    this.drawing.replaceChildren(...Object.entries(lines).map(([name, ends]) => this.#line(name, ends)));
    for (const handle of lines.heart ? this.#handles : []) {
      const { x, y } = this.#placeOf(handle);
      const [across, down] = lines[handle.name][handle.end].map(Math.round);
      handle.element.style.translate = `${x}px ${y}px`;
      handle.element.ariaValueMax = film.picture.width;
      handle.element.ariaValueNow = across;
      handle.element.ariaValueText = `${across} pixels across, ${down} down`;
    }
  }

  #line(name, ends) {
    const { film } = this.#viewer;
    const [start, end] = ends.map((point) => this.#onScreen(point));
    const proposed = !film.drawn[name] && !measuredCtr(film.sizing);
    const mm = film.state === "done" && measuredCtr(film.sizing)?.[name].mm;
    const ticks = [start, end].map(({ x, y }) => `M${x} ${y - TICK}v${TICK - 5}m0 10v${TICK - 5}`).join("");
    const levelOf = (line) => line.reduce((sum, point) => sum + this.#onScreen(point).y / 2, 0);
    const heartIsHigher = levelOf(film.lines.heart) <= levelOf(film.lines.thorax);
    const middle = { x: (start.x + end.x) / 2, y: levelOf(ends) + (heartIsHigher === (name === "heart") ? -7 : 16) };
    return svg(
      "g",
      { class: proposed ? `${name} proposed` : name },
      svg("path", { d: `M${start.x} ${start.y}L${end.x} ${end.y}${ticks}` }),
      svg("text", middle, mm ? `${name} ${Math.round(mm)} mm` : name),
    );
  }

  // A diameter stays level: along it one end moves, and across it both do. `x` and `y` are on screen.
  #move({ name, end }, ends, x, y) {
    const { film, matrix } = this.#viewer;
    const [moved, other] = [ends[end], ends[1 - end]].map((point) => this.#onScreen(point));
    const outwards = Math.sign(moved.x - other.x) || 1;
    moved.x = other.x + outwards * Math.max((moved.x + x - other.x) * outwards, SHORTEST);
    const placed = [moved, other].map((point) => {
      const found = matrix.inverse().transformPoint({ x: point.x, y: point.y + y });
      const inside = [clamp(found.x, 0, film.picture.width), clamp(found.y, 0, film.picture.height)];
      return inside.map((value) => Math.round(value * 100) / 100);
    });
    film.draw(name, end ? placed.reverse() : placed);
  }

  // On a small screen the points' targets overlap, so the nearest is taken.
  #grab(down) {
    if (down.button) return;
    down.stopPropagation();
    down.preventDefault();
    const { film, element: viewer } = this.#viewer;
    const { left, top } = viewer.getBoundingClientRect();
    const distance = (handle) => {
      const { x, y } = this.#placeOf(handle);
      return Math.hypot(left + x - down.clientX, top + y - down.clientY);
    };
    const [handle] = [...this.#handles].sort((a, b) => distance(a) - distance(b));
    const [{ element }, ends] = [handle, film.lines[handle.name]];
    let moving = false;
    element.focus({ preventScroll: true });
    element.setPointerCapture(down.pointerId);
    element.onpointermove = ({ pointerId, clientX, clientY }) => {
      if (pointerId !== down.pointerId || film !== this.#viewer.film) return;
      const [x, y] = [clientX - down.clientX, clientY - down.clientY];
      moving ||= Math.hypot(x, y) >= SLIP;
      if (moving) this.#move(handle, ends, x, y);
    };
    element.onlostpointercapture = () => {
      element.onpointermove = element.onlostpointercapture = null;
      if (moving) film.screen();
    };
  }

  #nudge(handle, event) {
    if (!ARROWS[event.key] || event.altKey || event.metaKey) return;
    event.preventDefault();
    const { film } = this.#viewer;
    const [x, y] = ARROWS[event.key].map((sign) => sign * (event.shiftKey ? 10 : 1));
    this.#move(handle, film.lines[handle.name], x, y);
    const { drawn } = film;
    setTimeout(() => film.drawn === drawn && film.state === "editing" && film.screen(), TYPING_PAUSE_MS);
  }

  #bringIntoView(handle) {
    const { x, y } = this.#placeOf(handle);
    const { clientWidth: width, clientHeight: height } = this.#viewer.element;
    if (x < 0 || y < 0 || x > width || y > height) this.#viewer.panBy(width / 2 - x, height / 2 - y);
  }
}
