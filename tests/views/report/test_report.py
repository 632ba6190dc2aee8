"""What the report holds, and choosing a layer in it."""

import base64
import io
import json
import shutil
import sys

import pytest
from PIL import Image
from selenium.webdriver import Keys
from selenium.webdriver.support.wait import WebDriverWait

import netspec
from netspec.api.pictures import _structure
from netspec.tasks.scores import Score
from netspec.views.report.confusion import confusion
from tests.support import net, spec_of
from tests.views.report.page import Page

MARKUP = "</script><b id=x>&amp;\"'"


def test_it_holds_the_figures_the_spec_and_the_code(browser, folder):
    page = Page(browser, folder / "lenet5.html")
    figures = dict(zip(page.each("header dt"), page.each("header dd"), strict=True))
    assert (figures["Parameters"], figures["Connections"]) == ("60,000", "340,908")
    assert page.rows == ["input1", "C1", "S2", "C3", "S4", "C5", "flatten1", "F6", "Output"]
    assert set(page.each("#expectations td:first-child")) == {"passed"}
    assert page.each("#code pre", "e.textContent") == [
        netspec.build("lenet5"),
        netspec.build("lenet5", to="torch"),
    ]
    assert (
        "".join(page.each("#spec .line", "e.textContent")) == netspec.load("lenet5").sources[0].text
    )
    assert page.each(".bars > :nth-child(2)", "e.title") == [
        "C1: 156",
        "C1: 117,600",
        "C1: 18.4 KiB",
    ]
    c5, f6 = page.each("figure:first-of-type .bars i", "e.offsetHeight")[-2:]
    assert f6 / c5 == pytest.approx(10_164 / 48_120, abs=0.02)


@pytest.mark.parametrize(
    "target",
    ["#layers [data-start='3']", "[data-style=graph] [data-start='3']", ".bars [data-start='3']"],
)
def test_choosing_a_layer_marks_it_everywhere_and_shows_its_arithmetic(browser, folder, target):
    page = Page(browser, folder / "lenet5.html")
    page.click(target)
    assert page.marked == page.each("[aria-selected=true] th") == ["C3"]
    lines = page.each("#spec .chosen")
    assert lines[0].startswith("C3: conv(16")
    assert lines[-1].endswith("])")
    assert "60·(5·5) + 16 = 1,516" in page.each("#chosen dd")


def test_the_keyboard_alone_is_enough(browser, folder):
    page = Page(browser, folder / "resnet.html")
    page.tab_to("[value=graph]")
    page.press(Keys.RIGHT)
    assert page.each(".diagram", "e.checkVisibility()") == [False, True]
    page.tab_to("#layers tr")
    folded = page.rows
    assert folded[:6] == ["input1", "stem", "maxpool1", "unit1", "unit2", "unit3"]
    page.press(*[Keys.DOWN] * 5, Keys.RIGHT)
    assert page.rows[6:11] == ["conv_bn1", "conv_bn2", "conv_bn3", "add1", "relu1"]
    page.press(Keys.DOWN, Keys.DOWN, Keys.ENTER, Keys.RIGHT)
    assert page.each("#chosen h3") == ["unit3.conv_bn2.conv1"]
    assert page.marked == ["unit2.conv_bn2"]  # unit2 and unit3 are drawn once
    assert len(page.each("#spec .caller")) >= 2
    page.press(*[Keys.LEFT] * 4)
    assert page.rows == folded
    page.press(Keys.END)
    assert page.marked == ["dense1"]
    page.press(Keys.ESCAPE)
    assert page.marked == []
    page.tab_to("#spec .panel")


@pytest.mark.parametrize("theme", ["light", "dark"])
def test_both_themes_can_be_read_and_the_button_swaps_them(browser, folder, theme):
    page = Page(browser, folder / "lenet5.html", theme=theme)
    page.click("#layers [data-start='1']")
    for dark in (theme == "dark", theme != "dark"):
        assert (page.luminance("body", "backgroundColor") < 0.1) == dark
        assert page.contrast(".note", "color", "body", "backgroundColor") > 4.5
        assert (
            page.contrast("[aria-selected] td", "color", "[aria-selected]", "backgroundColor") > 4.5
        )
        for family in ("convolution", "pooling", "dense"):
            assert page.contrast(f"g.{family} .faint", "fill", f"g.{family} .body", "fill") > 4.5
        page.click("#theme")


def test_a_narrow_screen_does_not_scroll_sideways(browser, folder, run):
    netspec.report(run, folder / "narrow.html")
    for name in ("resnet", "narrow"):
        page = Page(browser, folder / f"{name}.html", width=340)
        page.click("#layers [data-start='1'] th")
        assert page.each("html", "e.scrollWidth <= e.clientWidth") == [True]
        (sheet,) = page.each("#chosen", "e.getBoundingClientRect().toJSON()")
        assert 400 < sheet["top"] < round(sheet["bottom"]) <= 800


def test_a_narrow_screen_shows_shapes_and_actual_figures(browser, folder):
    page = Page(browser, folder / "lenet5.html", width=380)
    for cells in ("#layers td:nth-child(3)", "#expectations td:last-child"):
        assert 100 < max(page.each(cells, "e.getBoundingClientRect().right")) < 380


def test_it_gives_the_device_figures_or_says_why_there_are_none(browser, folder):
    needs = netspec.memory(netspec.analyze("lenet5"), dtype="int8")
    page = Page(browser, folder / "lenet5.html")
    assert page.each("#device tfoot th") == ["Total", f"{needs.flash:,}", f"{needs.ram:,}"]
    assert page.each("header dd")[-2:] == [f"{n / 1024:.1f} KiB" for n in (needs.ram, needs.flash)]
    page = Page(browser, folder / "googlenet.html")
    assert page.each("#device code") == ["lrn", "lrn1"]
    assert page.each("header dt")[-1] == "Depth"


def test_the_code_that_is_shown_can_be_copied(browser, folder):
    page = Page(browser, folder / "lenet5.html")
    page.click("[value=torch]")
    assert page.each("#code pre", "e.checkVisibility()") == [False, True]
    browser.execute_script("document.body.append(document.createElement('textarea'))")
    for place, text in {
        "[data-target=torch]": netspec.build("lenet5", to="torch"),
        "#spec": netspec.load("lenet5").sources[0].text,
    }.items():
        page.click(f"{place} .copy")
        WebDriverWait(browser, 600, 0.02).until(
            lambda _, at=place: page.each(f"{at} .copy") != ["Copy"]
        )
        control = Keys.COMMAND if sys.platform == "darwin" else Keys.CONTROL
        browser.find_element("css selector", "textarea").send_keys(control, "av")
        assert page.each("textarea", "e.value") == [text]


def test_a_long_call_loses_whole_arguments_in_the_table_and_none_when_chosen(browser, folder):
    body = "input(99x99x1); conv(128, 11x11, stride=4, act=relu); crop(((10, 11), (2, 10)))"
    netspec.report(net(body), folder / "calls.html")
    page = Page(browser, folder / "calls.html")
    assert page.each("#layers td:nth-child(2)")[1:] == ["conv(128, 11x11, …)", "crop(…)"]
    page.click("#layers [data-start='1']")
    assert page.each("#chosen code") == ["conv(128, 11x11, stride=4, act=relu)"]


def test_captions_name_the_layers_that_tie(browser, folder):
    netspec.report(net("input(4); repeat 5 { dense(4) }; dense(1)"), folder / "ties.html")
    page = Page(browser, folder / "ties.html")
    assert page.each("#charts figcaption span") == [
        "at most 20, in dense1, dense2, dense3 and 2 more",
        "at most 16, in dense1, dense2, dense3 and 2 more",
        "at most 16 B, in input1, dense1, dense2 and 3 more",
    ]
    assert "alive in dense1, dense2, dense3 and 2 more." in page.each("#device p")[0]


def test_a_note_in_the_maps_marks_the_stack_that_it_stands_under(browser, folder):
    body = """x: input(8x8x1); a: conv(2, 3); from x; b: conv(3, 3); from a; late: relu
        joined: concat(b); c: conv(4, 3); flat: flatten; d: dense(2)"""
    netspec.report(net(body), folder / "notes.html")
    page = Page(browser, folder / "notes.html")
    page.click("[value=maps]")
    page.tab_to("#layers tr")
    found = {}
    for name in page.rows[1:]:
        page.press(Keys.DOWN)
        (found[name],) = page.each("[data-style=maps] .chosen > title", "e.textContent[0]")
    assert found == dict(
        zip(["a", "b", "late", "joined", "c", "flat", "d"], "abaccdd", strict=True)
    )


def test_the_most_confused_pairs_are_named(browser, report_of_matrix):
    matrix = [[5, 4, 1, 0], [1, 9, 0, 1], [0, 7, 1000, 0], [1, 0, 1, 0]]
    page = Page(browser, report_of_matrix(["a", MARKUP, "c", "d"], matrix))
    assert page.each(".pairs li") == [
        f"c was taken for {MARKUP} in 7 of 1,007 examples.",
        f"a was taken for {MARKUP} in 4 of 10 examples.",
        "d was taken for a in 1 of 2 examples.",
        "d was taken for c in 1 of 2 examples.",
        "a was taken for c in 1 of 10 examples.",
        "2 more pairs were confused as often as the last.",
    ]
    assert page.each(".confusion tbody th")[1] == MARKUP
    assert page.each("#x") == []


def test_a_layer_is_marked_in_the_run_and_the_bar_that_hold_it(browser, folder):
    body = "input(1); for n in range(700) { dense(n + 1) }"
    netspec.report(netspec.loads(spec_of(body)), folder / "long.html")
    page = Page(browser, folder / "long.html")
    page.click("#layers [data-start='2'] th")
    assert page.marked == ["dense1 … dense29"]
    assert page.each(".bars > .chosen", "e.title.split(':')[0]") == ["dense3"] * 3


def test_a_long_listing_is_plain_text(browser, folder):
    text = f"# {MARKUP}\n" * 5001 + spec_of("input(1)")
    netspec.report(netspec.loads(text), folder / "listing.html")
    page = Page(browser, folder / "listing.html")
    assert page.each("#spec .line *") == []
    assert page.each("#spec pre", "e.textContent")[0].strip() == text.strip()


@pytest.mark.parametrize("name", ["-", "report.pdf"])
def test_a_report_is_only_html(cli, tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    assert cli("report", "lenet5", "-o", name).status == 2
    assert not list(tmp_path.iterdir())


def test_nets_differ_by_their_wiring_and_not_by_their_labels():
    first, relabelled, rewired = (
        _structure(netspec.loads(spec_of(f"a: input(4); {label}: relu; tanh; add({other})")))
        for label, other in ("ba", "ca", "bb")
    )
    assert first == relabelled != rewired


def test_a_run_adds_its_results_and_nothing_is_fetched(chromium, cli, folder, run):
    browser, path = chromium, folder / "run.html"
    assert cli("report", folder / "shade.net", "--run", run, "-o", path).status == 0
    browser.get_log("performance")
    page = Page(browser, path)
    assert page.each(".curves .curve", "e.getAttribute('d').split(' ').length") == [6] * 4
    assert page.each(".confusion tbody th") == ["dark & 'dull'", "light"]
    assert page.each(".confusion tbody td") == ["5", "1", "0", "5"]
    assert page.each(".mistakes b") == ["dark & 'dull'", "light"]
    source, heatmap = page.each(".mistakes img", "e.naturalWidth && e.src")
    assert heatmap.startswith("data:image/png")
    thumbnail = Image.open(io.BytesIO(base64.b64decode(source.partition(",")[2])))
    assert thumbnail.convert("L").getextrema() == (255, 255)

    events = [json.loads(entry["message"])["message"] for entry in browser.get_log("performance")]
    urls = {
        e["params"]["request"]["url"] for e in events if e["method"] == "Network.requestWillBeSent"
    }
    assert {url for url in urls if not url.startswith("data:")} == {path.as_uri()}
    assert browser.get_log("browser") == []
    assert str(folder) not in path.read_text(encoding="utf-8")


def test_names_and_comments_stay_text(browser, tmp_path):
    spec = tmp_path / "a&b'.net"
    (tmp_path / "parts.net").write_text("\n\nblock head() { dense(2) }\n")
    spec.write_text(f'# {MARKUP}\nuse "parts.net"\nnet N(note="") {{ input(4); head }}\n')
    graph = netspec.load(spec, note=json.dumps(MARKUP))
    netspec.report(graph, tmp_path / "r.html")
    page = Page(browser, tmp_path / "r.html")
    assert page.each("#x") == []
    assert page.each("header p") == [MARKUP]
    assert page.each("h1") == [f"N(note={json.dumps(MARKUP)})"]
    assert page.each("#spec h3") == [spec.name, "parts.net"]
    page.click("#layers [aria-level='2']")
    assert page.each("#spec .chosen") == ["block head() { dense(2) }"]


def test_a_run_must_be_of_this_net_and_is_not_overwritten(cli, run, tmp_path):
    assert "another net" in cli("report", "lenet5", "--run", run, "-o", tmp_path / "r.html").stderr
    assert (
        "no run folder"
        in cli("report", "lenet5", "--run", tmp_path, "-o", tmp_path / "r.html").stderr
    )
    assert "would be overwritten" in cli("report", run, "-o", run / "history.csv").stderr
    assert cli("report", run, "--set", "n=1", "-o", tmp_path / "r.html").status == 2
    assert not (tmp_path / "r.html").exists()


def test_an_unfinished_run_has_its_curves(run, tmp_path):
    shutil.copytree(run, tmp_path / "run", ignore=shutil.ignore_patterns("metrics.json"))
    netspec.report(tmp_path / "run", tmp_path / "run" / "report.html")
    html = (tmp_path / "run" / "report.html").read_text(encoding="utf-8")
    assert "has not finished" in html
    assert html.count('class="curve"') == 4


def test_a_long_net_has_a_whole_report(tmp_path):
    graph = netspec.loads(spec_of("x: input(2x2x1); repeat 400 { conv(1, 1); add(x) }"))
    netspec.report(graph, tmp_path / "r.html")
    html = (tmp_path / "r.html").read_text(encoding="utf-8")
    assert html.count("<svg") == 2
    assert "the largest of 2 layers" in html


def test_a_net_too_large_to_draw_still_has_a_report(tmp_path):
    graph = netspec.loads(spec_of("input(1); for n in range(2100) { relu; output }"))
    netspec.report(graph, tmp_path / "r.html")
    assert "There is no diagram" in (tmp_path / "r.html").read_text(encoding="utf-8")


def test_of_many_classes_the_confused_ones_are_shown():
    matrix = [[int(a == b) + 7 * ((a, b) == (90, 60)) for b in range(100)] for a in range(100)]
    names = tuple(map(str, range(100)))
    shown = confusion(Score.model_construct(class_names=names, confusion=matrix))
    assert (shown.names[-2:], shown.rows[-1][-2:], len(shown.rows)) == (["60", "90"], [7, 1], 40)
