// A table that is wider than its panel shows a few whole columns at a time, beside the names.
// Buttons above it name the others. On paper, they follow in further tables.

// The text of print.css, across A4 within its margins. A table's lengths are all in ems.
const PAPER_EMS = 68;

function showColumns(grid, shown) {
  for (const row of grid.rows) {
    for (const [n, cell] of [...row.cells].entries()) cell.hidden = n > 0 && !shown.includes(n);
  }
}

// The numbers of the columns, in groups that fit `room` pixels.
function groupColumns(grid, room) {
  const titles = [...grid.tHead.rows[0].cells];
  const numbers = [...titles.keys()].slice(1);
  if (titles.some((title) => title.hidden)) showColumns(grid, numbers);
  // Measuring takes two more layouts, which last seconds with thousands of rows.
  else if (grid.offsetWidth <= room + 1) return [numbers];
  grid.style.width = "min-content";
  const widths = titles.map((title) => title.getBoundingClientRect().width);
  grid.style.width = "";
  const isLast = (n) => Number("last" in titles[n].dataset);
  const groups = [];
  let left = -1;
  for (const n of numbers.sort((a, b) => isLast(a) - isLast(b))) {
    if (widths[n] > left) {
      groups.push([]);
      left = room - widths[0];
    }
    groups.at(-1).push(n);
    left -= widths[n];
  }
  return groups;
}

function groupTitle(grid, group) {
  const titles = group.map((n) => grid.tHead.rows[0].cells[n].textContent);
  const isRange = titles.length > 2 && grid.closest(".confusion");
  return isRange ? `${titles[0]} … ${titles.at(-1)}` : titles.join(", ");
}

class PagedTable {
  wanted; // a column, so that it stays in view when the groups change
  copies = null; // while printing

  constructor(panel) {
    this.panel = panel;
    this.grid = panel.querySelector("table");
    this.wanted = this.grid.querySelector("thead th + th:not([data-last])").cellIndex;
    this.buttons = Object.assign(document.createElement("div"), { className: "columns" });
    panel.before(this.buttons);
    panel.classList.add("fitted");
    panel.addEventListener("fold", () => this.fit());
    // A phone's address bar changes the height at every scroll.
    addEventListener("resize", () => this.width === innerWidth || this.fit());
    addEventListener("beforeprint", () => this.spread());
    addEventListener("afterprint", () => this.gather());
    this.fit();
  }

  fit() {
    if (this.copies) return;
    this.width = innerWidth;
    const { panel, grid } = this;
    const frame = panel.offsetWidth - panel.clientWidth;
    const groups = groupColumns(grid, panel.parentElement.clientWidth - frame - 1);
    this.choices = groups.length > 1 ? groups.map((group) => [group, this.buttonFor(group)]) : [];
    this.buttons.replaceChildren(...this.choices.map(([, button]) => button));
    this.show();
  }

  show() {
    for (const [group, button] of this.choices) {
      button.setAttribute("aria-pressed", group.includes(this.wanted));
      if (group.includes(this.wanted)) showColumns(this.grid, group);
    }
  }

  buttonFor(group) {
    const button = document.createElement("button");
    button.textContent = groupTitle(this.grid, group);
    button.addEventListener("click", () => {
      this.wanted = group[0];
      this.show();
    });
    return button;
  }

  spread() {
    if (this.copies) return;
    const em = parseFloat(getComputedStyle(this.grid).fontSize);
    const [first, ...others] = groupColumns(this.grid, PAPER_EMS * em);
    showColumns(this.grid, first);
    this.copies = others.map((group) => {
      const copy = this.panel.cloneNode(true);
      showColumns(copy.querySelector("table"), group);
      return copy;
    });
    this.panel.after(...this.copies);
  }

  gather() {
    for (const copy of this.copies ?? []) copy.remove();
    this.copies = null;
    requestAnimationFrame(() => this.fit()); // until then, Firefox still has the styles for print
  }
}

for (const panel of all(".paged")) new PagedTable(panel);
