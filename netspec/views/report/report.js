"use strict";

const one = (selector) => document.querySelector(selector);
const all = (selector, within = document) => [...within.querySelectorAll(selector)];

const table = one("#layers tbody");
const rows = [...table.rows];
const details = JSON.parse(one("#details").textContent);

const level = (row) => Number(row.getAttribute("aria-level"));
const isOpen = (row) => row.getAttribute("aria-expanded") === "true";
const isBlock = (row) => row.hasAttribute("aria-expanded");
// Rows, bars and the parts of a diagram each stand for a range of the net's layers.
const range = (element) => [Number(element.dataset.start), Number(element.dataset.stop)];

function blocksAround(row) {
  const blocks = [];
  for (let other = row; other; other = other.previousElementSibling) {
    if (level(other) < level(blocks.at(-1) ?? row)) blocks.push(other);
  }
  return blocks;
}

function setOpen(block, open) {
  if (!isBlock(block) || isOpen(block) === open) return;
  block.setAttribute("aria-expanded", open);
  let deepestShown = open ? Infinity : level(block);
  let row = block;
  while ((row = row.nextElementSibling) && level(row) > level(block)) {
    row.hidden = level(row) > deepestShown;
    if (!row.hidden) deepestShown = isOpen(row) ? Infinity : level(row);
  }
  table.dispatchEvent(new Event("fold", { bubbles: true }));
}

// Scrolls the element's panel only: the page stays where the reader has put it.
function reveal(element, { centred = false } = {}) {
  const panel = element.closest(".panel");
  const inner = element.getBoundingClientRect();
  const outer = panel.getBoundingClientRect();
  if (inner.top < outer.top + 30 || inner.bottom > outer.bottom - 30) {
    panel.scrollTop += inner.top - outer.top - outer.height / 3;
  }
  if (element instanceof SVGElement && (centred || inner.left < outer.left || inner.right > outer.right)) {
    panel.scrollLeft += inner.left - outer.left - Math.max(0, outer.width - inner.width) / 2;
  }
}

// The smallest part that holds the range. A repeat is drawn once, as its first pass.
function partFor(diagram, [start, stop]) {
  let found = null;
  for (const part of all(".item", diagram)) {
    const [first, last] = range(part);
    if (first > start || stop > last) continue;
    found = part;
    const period = Number(part.dataset.period ?? Infinity);
    const passes = Math.floor((start - first) / period);
    if (passes) [start, stop] = [start - passes * period, stop - passes * period];
  }
  return found;
}

// In the maps, a layer such as `flatten` is a note under the stack that reads it.
const noted = (part) => part.dataset.notes?.split(" ").map((text) => text.split("-").map(Number)) ?? [];

function markInDiagrams(row) {
  const [start, stop] = range(row);
  for (const diagram of all(".diagram")) {
    const holder = partFor(diagram, [start, stop]);
    const parts = holder ? [holder] : all(".item", diagram).filter((part) =>
      [range(part), ...noted(part)].some(([first, last]) => first < stop && start < last),
    );
    for (const part of parts) part.classList.add("chosen");
    if (parts.length) reveal(parts[0]);
  }
  for (const chart of all(".bars")) {
    const step = Number(chart.dataset.step);
    const bars = [...chart.children].slice(Math.floor(start / step), Math.ceil(stop / step));
    for (const bar of bars) bar.classList.add("chosen");
  }
}

function sourceLines(row) {
  const place = details[row.sectionRowIndex].lines;
  if (!place) return [];
  const [file, first, last] = place;
  return [...all("#spec pre")[file].children].slice(first - 1, last);
}

function markInSource(row) {
  const lines = sourceLines(row);
  for (const line of lines) line.classList.add("chosen");
  for (const line of blocksAround(row).flatMap(sourceLines)) line.classList.add("caller");
  if (lines.length) reveal(lines[0]);
}

function showArithmetic(row) {
  const { name, call, steps } = details[row.sectionRowIndex];
  const text = (tag, textContent) => Object.assign(document.createElement(tag), { textContent });
  one("#chosen h3").textContent = name;
  one("#chosen code").textContent = call;
  one("#chosen dl").replaceChildren(
    ...steps.flatMap(([figure, arithmetic]) => [text("dt", figure), text("dd", arithmetic)]),
  );
  one("#chosen").classList.remove("empty");
}

function clear() {
  for (const marked of all(".chosen, .caller")) marked.classList.remove("chosen", "caller");
  one("[aria-selected]")?.removeAttribute("aria-selected");
  one("#chosen").classList.add("empty");
}

function choose(row) {
  clear();
  for (const block of blocksAround(row).reverse()) setOpen(block, true);
  table.querySelector("[tabindex='0']").tabIndex = -1;
  row.tabIndex = 0;
  row.setAttribute("aria-selected", true);
  showArithmetic(row);
  markInDiagrams(row);
  markInSource(row);
}

function moveTo(row) {
  if (!row) return;
  choose(row);
  row.focus();
}

table.addEventListener("click", ({ target }) => {
  const row = target.closest("tr");
  if (target.closest("th")) setOpen(row, !isOpen(row));
  moveTo(row);
});

table.addEventListener("keydown", (event) => {
  const row = event.target;
  const shown = rows.filter((other) => !other.hidden);
  const at = shown.indexOf(row);
  const toggle = () => {
    setOpen(row, !isOpen(row));
    choose(row);
  };
  const action = {
    ArrowDown: () => moveTo(shown[at + 1]),
    ArrowUp: () => moveTo(shown[at - 1]),
    Home: () => moveTo(shown[0]),
    End: () => moveTo(shown.at(-1)),
    ArrowRight: isBlock(row) && (isOpen(row) ? () => moveTo(shown[at + 1]) : toggle),
    ArrowLeft: isOpen(row) ? toggle : level(row) > 1 && (() => moveTo(blocksAround(row)[0])),
    Enter: toggle,
    " ": toggle,
  }[event.key];
  if (action && !event.altKey && !event.ctrlKey && !event.metaKey) {
    event.preventDefault();
    action();
  }
});

for (const picture of all(".diagram, .bars")) {
  picture.addEventListener("click", ({ target }) => {
    const part = target.closest("[data-start]");
    if (!part) return;
    const [start, stop] = range(part);
    const row = rows.find((other) => range(other)[0] === start && range(other)[1] <= stop);
    choose(row);
    reveal(row);
  });
}

// A shadow lies along each side where a panel's content goes on, since a phone shows no scroll bar.
function showEdges(panel) {
  const more = {
    left: panel.scrollLeft,
    top: panel.scrollTop,
    right: panel.scrollWidth - panel.clientWidth - panel.scrollLeft,
    bottom: panel.scrollHeight - panel.clientHeight - panel.scrollTop,
  };
  for (const [side, hidden] of Object.entries(more)) panel.classList.toggle(`more-${side}`, hidden > 1);
}

for (const panel of all("div.panel")) {
  const sizes = new ResizeObserver(() => showEdges(panel));
  for (const element of [panel, ...panel.children]) sizes.observe(element);
  panel.addEventListener("scroll", () => showEdges(panel));
}

for (const button of all(".copy")) {
  button.addEventListener("click", async () => {
    const listing = button.parentElement.querySelector("pre");
    try {
      await navigator.clipboard.writeText(listing.textContent);
      button.textContent = "Copied";
    } catch {
      // A page that is served over plain HTTP has no clipboard.
      getSelection().selectAllChildren(listing);
      button.textContent = "Selected: now copy it";
    }
    setTimeout(() => (button.textContent = "Copy"), 3000);
  });
}

one("#clear").addEventListener("click", clear);
document.addEventListener("keydown", ({ key }) => key === "Escape" && clear());

const theme = one("#theme");
theme.setAttribute("aria-pressed", matchMedia("(prefers-color-scheme: dark)").matches);
theme.addEventListener("click", () => {
  const dark = theme.getAttribute("aria-pressed") === "false";
  theme.setAttribute("aria-pressed", dark);
  document.documentElement.style.colorScheme = dark ? "dark" : "light";
});
