// A reading room's gestures: the left button windows, the middle pans, the right and the wheel zoom.
import { byId } from "./dom.js";

export const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const KEY_STEP = 40;
const PIXELS_A_LINE = 30;

function toolFor({ button, shiftKey, ctrlKey }) {
  if (button === 1 || shiftKey) return "pan";
  return button === 2 || ctrlKey ? "zoom" : byId("tool").value;
}

export function listenForGestures(viewer) {
  const { element } = viewer;
  const pointers = new Map();
  let tool, anchor;
  const fromCentre = ({ clientX, clientY }) => {
    const { left, top, width, height } = element.getBoundingClientRect();
    return [clientX - left - width / 2, clientY - top - height / 2];
  };

  element.onpointerdown = (event) => {
    event.preventDefault(); // the middle button would start the browser's own scrolling
    element.focus();
    element.setPointerCapture(event.pointerId);
    [tool, anchor] = [toolFor(event), fromCentre(event)];
    pointers.set(event.pointerId, anchor);
  };
  element.onpointermove = (event) => {
    const [before, now] = [pointers.get(event.pointerId), fromCentre(event)];
    if (!before) return;
    pointers.set(event.pointerId, now);
    const [x, y] = [now[0] - before[0], now[1] - before[1]];
    const other = [...pointers.values()].find((place) => place !== now);
    if (other) {
      const spread = (place) => Math.hypot(place[0] - other[0], place[1] - other[1]) || 1;
      viewer.panBy(x / 2, y / 2);
      viewer.zoomBy(spread(now) / spread(before), [(now[0] + other[0]) / 2, (now[1] + other[1]) / 2]);
    } else if (tool === "zoom") viewer.zoomBy(2 ** (-y / 150), anchor);
    else if (tool === "pan") viewer.panBy(x, y);
    else viewer.windowBy(x, y);
  };
  element.onlostpointercapture = (event) => pointers.delete(event.pointerId);
  element.oncontextmenu = (event) => event.preventDefault();
  element.ondblclick = ({ target }) => target === element && viewer.reset();
  element.addEventListener(
    "wheel",
    (event) => {
      event.preventDefault();
      const pixels = event.deltaY * (event.deltaMode ? PIXELS_A_LINE : 1);
      viewer.zoomBy(2 ** (-pixels / 400), fromCentre(event));
    },
    { passive: false },
  );
  element.onkeydown = (event) => {
    if (!ARROWS[event.key] || event.target !== element || event.altKey || event.metaKey) return;
    event.preventDefault();
    const [x, y] = ARROWS[event.key].map((sign) => sign * KEY_STEP);
    if (event.shiftKey) viewer.windowBy(x, y);
    else viewer.panBy(-x, -y);
  };
}
