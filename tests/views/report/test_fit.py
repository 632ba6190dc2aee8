"""The report fits its screen and its paper, as a browser measures them."""

import base64
import io
import re
from math import hypot

import pytest
from pypdf import PdfReader
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.actions.wheel_input import ScrollOrigin
from selenium.webdriver.common.print_page_options import PrintOptions

import netspec
from netspec import catalogue
from tests.views.report.page import Page

PHONE, LAPTOP = 390, 1280
TITLES = ["Kind", "Shape", "Params", "MACs", "Neurons", "Connections", "Field"]
GRAPH = "[data-style=graph] .diagram"

# Presses each button above a table. Gives the columns that were seen, and any text that was cut.
TURN_PAGES = """
const panel = document.querySelector(arguments[0]), table = panel.querySelector("table");
const buttons = [...panel.previousElementSibling.querySelectorAll("button")];
const seen = [], cut = [], text = document.createRange();
for (const button of buttons.length ? buttons : [null]) {
  button?.click();
  const left = panel.getBoundingClientRect().left, right = left + panel.clientWidth + 1.5;
  if (right > document.documentElement.clientWidth) cut.push("the panel");
  for (const cell of table.querySelectorAll("tr:not([hidden]) > *")) {
    text.selectNodeContents(cell);
    const box = text.getBoundingClientRect(), shown = cell.checkVisibility();
    if (shown ? box.width && (box.left < left || box.right > right) : !cell.cellIndex) {
      cut.push(cell.textContent);
    }
    if (shown && cell.cellIndex && cell.closest("thead")) seen.push(cell.textContent);
  }
}
return { seen, cut, buttons: buttons.filter(b => b.checkVisibility()).map(b => b.textContent) };
"""


def check_table(page, panel, titles):
    """Every column is shown once and whole, beside the names. Returns the words on the buttons."""
    found = page.browser.execute_script(TURN_PAGES, panel)
    assert (sorted(found["seen"]), found["cut"]) == (sorted(titles), [])
    return found["buttons"]


def check_diagrams(page):
    for style in ("graph", "maps"):
        page.click(f"[value={style}]")
        panel = f"[data-style={style}] .diagram"
        size = "e.getAttribute('font-size') * e.getScreenCTM().a"
        assert min(page.each(f"{panel} text", size)) >= 9
        frame, start = page.box(panel), page.box(f"{panel} [data-start='0']")
        assert frame["left"] <= start["left"] < start["right"] <= frame["right"]
        assert frame["top"] <= start["top"] < start["bottom"] <= frame["bottom"]


def classes(count, size):
    """Names, and a matrix of numbers that all differ."""
    names = [f"class_{n}" for n in range(count - 1)] + ["a_very_long_name_" * 3]
    return names, [[size + count * a + b for b in range(count)] for a in range(count)]


@pytest.mark.parametrize("width", [PHONE, LAPTOP])
def test_the_table_is_whole_and_the_diagrams_are_legible(browser, folder, width):
    page = Page(browser, folder / "googlenet.html", width)
    buttons = check_table(page, "#layers .panel", TITLES)
    assert sorted(re.findall(r"\w+", " ".join(buttons))) == sorted(TITLES) * (width == PHONE)
    check_diagrams(page)


@pytest.mark.slow
@pytest.mark.parametrize("name", catalogue.shipped())
def test_every_shipped_net_fits(browser, tmp_path, name):
    netspec.report(name, tmp_path / "r.html")
    for width in (PHONE, LAPTOP):
        page = Page(browser, tmp_path / "r.html", width)
        buttons = check_table(page, "#layers .panel", TITLES)
        assert width == PHONE or buttons == []
        assert page.each("html", "e.scrollWidth <= e.clientWidth") == [True]
        check_diagrams(page)
    unmarked = """(choose(e), ["graph", "maps"].some(style =>
        !document.querySelector(`[data-style=${style}] .chosen`)) && e.cells[0].textContent)"""
    assert [*filter(None, page.each("#layers tbody tr:nth-child(-n + 120)", unmarked))] == []
    for style in ("graph", "maps"):
        page.click(f"[value={style}]")
        assert min(size for _, size, _ in Printout(page).texts) >= 4.9


def test_the_table_is_fitted_again_when_a_block_opens_or_the_screen_turns(browser, tmp_path):
    label = "a_label_that_is_much_longer_than_a_phone_is_wide" * 2
    text = f"""block part() {{ {label}: conv(999, 1); repeat 50 {{ relu }} }}
        net N {{ input(999x999x999); part }}"""
    netspec.report(netspec.loads(text), tmp_path / "r.html")
    page = Page(browser, tmp_path / "r.html", LAPTOP)
    page.resize(PHONE)
    page.settle()
    check_table(page, "#layers .panel", TITLES)
    page.click("#layers .columns button")
    page.click("#layers [aria-expanded] th")
    assert label in page.rows
    check_table(page, "#layers .panel", TITLES)


def test_a_diagram_zooms_and_pans(browser, folder):
    page = Page(browser, folder / "googlenet.html", LAPTOP)
    panel, svg = browser.find_element("css selector", GRAPH), f"{GRAPH} svg"
    opened = page.box(svg)
    page.settle()
    assert page.each(f"{GRAPH}.more-right.more-bottom:not(.more-top)") != []

    ActionChains(browser).move_to_element(panel).click_and_hold().move_by_offset(
        -150, -100
    ).release().perform()
    moved, frame = page.box(svg), page.box(GRAPH)
    assert (moved["x"] - opened["x"], moved["y"] - opened["y"]) == pytest.approx(
        (-150, -100), abs=2
    )
    assert page.marked == []

    def under_the_middle():
        box, frame = page.box(svg), page.box(GRAPH)
        return (frame["x"] + frame["width"] / 2 - box["x"]) / box["width"]

    place = under_the_middle()
    page.click("[data-zoom='+']")
    assert page.box(svg)["width"] == pytest.approx(1.4 * opened["width"], abs=1)
    assert under_the_middle() == pytest.approx(place, abs=0.002)

    page.click("[data-zoom='0']")
    whole, frame = page.box(svg), page.box(GRAPH)
    assert frame["left"] <= whole["left"] < whole["right"] <= frame["right"]
    assert frame["top"] <= whole["top"] < whole["bottom"] <= frame["bottom"]
    wheel = ActionChains(browser).key_down(Keys.CONTROL)
    wheel.scroll_from_origin(ScrollOrigin.from_element(panel), 0, -50).key_up(
        Keys.CONTROL
    ).perform()
    page.settle()
    assert page.box(svg)["width"] > 1.2 * whole["width"]
    panel.send_keys("1")
    assert page.box(svg)["width"] == pytest.approx(opened["width"], abs=1)


def test_two_fingers_zoom_a_diagram(chromium, folder):
    page = Page(chromium, folder / "googlenet.html", PHONE)
    opened, y = page.box(f"{GRAPH} svg")["width"], page.box(GRAPH)["top"] + 60
    for step, spread in (("touchStart", 100), ("touchMove", 50), ("touchEnd", 0)):
        points = [{"x": 190 + side * spread, "y": y} for side in (-1, 1) if spread]
        chromium.execute_cdp_cmd("Input.dispatchTouchEvent", {"type": step, "touchPoints": points})
    page.settle()
    assert page.box(f"{GRAPH} svg")["width"] == pytest.approx(opened / 2, abs=1)


def test_ten_classes_fit_a_phone(browser, report_of_matrix):
    names = [*"0123456789"]
    matrix = [[980 if a == b else 12 for b in names] for a in names]
    page = Page(browser, report_of_matrix(names, matrix), PHONE)
    assert check_table(page, ".confusion", names) == []


def test_many_classes_keep_their_names_in_view_and_all_are_printed(browser, report_of_matrix):
    names, matrix = classes(35, 1000)
    page = Page(browser, report_of_matrix(names, matrix), PHONE)
    assert check_table(page, ".confusion", names)[0].startswith("class_0 … class_")
    page.each(".confusion tbody tr:nth-child(20)", "e.scrollIntoView()")
    assert page.box(".confusion thead")["top"] == pytest.approx(0, abs=1)
    assert {f"{count:,}" for row in matrix for count in row} <= Printout(page).words
    page.settle()
    assert len(page.each(".confusion")) == 1
    check_table(page, ".confusion", names)


class Printout:
    """The page on A4, with the browser's default of no backgrounds."""

    def __init__(self, page):
        options = PrintOptions()
        options.page_width, options.page_height, options.shrink_to_fit = 21, 29.7, False
        pdf = PdfReader(io.BytesIO(base64.b64decode(page.browser.print_page(options))))
        self.texts, self.inks, self.boxes, self._colour = [], set(), [], None
        for sheet in pdf.pages:
            sheet.extract_text(visitor_operand_before=self._operator, visitor_text=self._text)
        self.words = {word for text, _, x in self.texts if x < 570 for word in text.split()}

    def _operator(self, operator, operands, *_):
        if operator == b"rg":
            self._colour = tuple(round(255 * float(each)) for each in operands)
        elif operator in (b"Tj", b"TJ"):
            self.inks.add(self._colour)
        elif operator == b"re":
            self.boxes.append((self._colour, abs(float(operands[3]))))

    def _text(self, text, outer, inner, _, size):
        if text.strip():
            scale = hypot(*outer[:2]) * hypot(*inner[:2])
            self.texts.append((text, size * scale, outer[0] * inner[4] + outer[4]))


def test_print_is_dark_on_white_with_its_charts_and_all_its_columns(browser, folder):
    printout = Printout(Page(browser, folder / "googlenet.html", PHONE, theme="dark"))
    totals = netspec.analyze("googlenet").totals
    assert {*TITLES, f"{totals.connections:,}", "802,816", "715"} <= printout.words
    assert max(0.3 * red + 0.6 * green + 0.1 * blue for red, green, blue in printout.inks) < 128
    convolution = (0x2F, 0x6D, 0xB8)
    assert len({height for colour, height in printout.boxes if colour == convolution}) > 10
    assert min(size for _, size, _ in printout.texts) >= 4.9
