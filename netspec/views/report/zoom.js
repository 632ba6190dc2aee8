// A diagram opens at a size that can be read. Its panel scrolls, and the picture's width zooms it.

const STEP = 1.4;
const LARGEST_SCALE = 4;
const PIXELS_IN_A_POINT = 4 / 3;

const shownDiagram = () => all(".diagram").find((panel) => panel.offsetWidth);
const pictureBox = (panel) => panel.firstElementChild.getBoundingClientRect();

function widthsOf(panel) {
  const { width, height } = panel.firstElementChild.viewBox.baseVal;
  const full = width * PIXELS_IN_A_POINT;
  const tallest = parseFloat(getComputedStyle(panel).maxHeight) - 2;
  const whole = Math.min(full, panel.offsetWidth - 2, (tallest * width) / height);
  return { now: pictureBox(panel).width, full, whole: Math.floor(whole) };
}

// The place under `at` stays there; by default, that is the middle of the panel.
function zoomTo(panel, width, at) {
  const frame = panel.getBoundingClientRect();
  const [x, y] = at ?? [frame.x + frame.width / 2, frame.y + frame.height / 2];
  const { full, whole } = widthsOf(panel);
  const before = pictureBox(panel);
  panel.style.setProperty("--zoomed", `${Math.max(whole, Math.min(width, full * LARGEST_SCALE))}px`);
  const after = pictureBox(panel);
  const factor = after.width / before.width;
  panel.scrollBy(after.x + (x - before.x) * factor - x, after.y + (y - before.y) * factor - y);
}

function zoomByKey(panel, key) {
  const { now, full, whole } = widthsOf(panel);
  const width = { "+": now * STEP, "=": now * STEP, "-": now / STEP, 0: whole, 1: full }[key];
  if (width) zoomTo(panel, width);
}

const opened = new Set();

// It opens at the chosen layer, or else at the net's input.
function openDiagram() {
  const panel = shownDiagram();
  if (!panel) return;
  const input = opened.has(panel) ? null : panel.querySelector("[data-start='0']");
  const part = panel.querySelector(".chosen") ?? input;
  opened.add(panel);
  if (part) reveal(part, { centred: true });
}

function followMouse(panel) {
  let travelled = 0;
  panel.firstElementChild.addEventListener("pointerdown", (down) => {
    travelled = 0;
    if (down.pointerType !== "mouse" || down.button) return;
    const [left, top, drag] = [panel.scrollLeft, panel.scrollTop, new AbortController()];
    const follow = ({ clientX, clientY }) => {
      const [dx, dy] = [clientX - down.clientX, clientY - down.clientY];
      travelled = Math.max(travelled, Math.hypot(dx, dy));
      panel.scrollTo(left - dx, top - dy);
    };
    addEventListener("pointermove", follow, { signal: drag.signal });
    for (const end of ["pointerup", "pointercancel"]) {
      addEventListener(end, () => drag.abort(), { signal: drag.signal });
    }
  });
  // The click that ends a drag chooses no layer.
  panel.addEventListener("click", (event) => travelled > 4 && event.stopPropagation(), true);
  // A pinch on a touchpad arrives as the wheel with Ctrl.
  panel.addEventListener("wheel", (event) => {
    if (!event.ctrlKey && !event.metaKey) return;
    event.preventDefault();
    const factor = Math.max(1 / STEP, Math.min(Math.exp(-event.deltaY / 100), STEP));
    zoomTo(panel, pictureBox(panel).width * factor, [event.clientX, event.clientY]);
  }, { passive: false });
}

function followFingers(panel) {
  let widthBySpread;
  const pinch = (event) => {
    if (event.touches.length !== 2) return;
    event.preventDefault();
    const [a, b] = event.touches;
    const spread = Math.hypot(a.clientX - b.clientX, a.clientY - b.clientY);
    if (event.type === "touchstart") widthBySpread = pictureBox(panel).width / spread;
    else zoomTo(panel, widthBySpread * spread, [(a.clientX + b.clientX) / 2, (a.clientY + b.clientY) / 2]);
  };
  for (const type of ["touchstart", "touchmove"]) panel.addEventListener(type, pinch, { passive: false });
}

for (const panel of all(".diagram")) {
  followMouse(panel);
  followFingers(panel);
  panel.addEventListener("keydown", (event) => event.ctrlKey || event.metaKey || zoomByKey(panel, event.key));
}
for (const button of all("[data-zoom]")) {
  button.addEventListener("click", () => shownDiagram() && zoomByKey(shownDiagram(), button.dataset.zoom));
}
one("#diagram").addEventListener("change", openDiagram);
openDiagram();
