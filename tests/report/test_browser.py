"""The page in real Chromium. Every test also fails on a request, a script error or a breach of its policy."""

import re

import pytest

from tests.report.chromium import CHROMIUM, launch
from tests.report.scenario import HOSTILE

pytestmark = pytest.mark.slow
OPEN_ALL = "selector => document.querySelectorAll(selector).forEach(part => { part.open = true })"
CONTRAST = """selector => {
  const channels = colour => {
    const pen = document.createElement("canvas").getContext("2d");
    pen.fillStyle = colour;
    pen.fillRect(0, 0, 1, 1);
    return [...pen.getImageData(0, 0, 1, 1).data];
  };
  const light = colour => channels(colour).slice(0, 3).map(n => ((n / 255 + 0.055) / 1.055) ** 2.4)
    .reduce((sum, n, i) => sum + n * [0.2126, 0.7152, 0.0722][i], 0.05);
  const behind = node => channels(getComputedStyle(node).backgroundColor)[3]
    ? getComputedStyle(node).backgroundColor : behind(node.parentElement);
  return [...document.querySelectorAll(selector)]
    .map(node => light(getComputedStyle(node).color) / light(behind(node)));
}"""


@pytest.fixture(scope="module")
def browser():
    api = pytest.importorskip("playwright.sync_api")
    if not CHROMIUM:
        pytest.skip("chromium is not on PATH")
    with api.sync_playwright() as playwright:
        yield launch(playwright)


@pytest.fixture
def visit(browser):
    pages, trouble = [], []

    def visit(lab, anchor="", **options):
        address = (lab.latest / "report.html").as_uri()
        pages.append(page := browser.new_page(**options))
        page.on("request", lambda request: request.url.startswith(address) or trouble.append(request.url))
        for event in ("console", "pageerror"):
            page.on(event, lambda message: trouble.append(str(message)))
        page.goto(address + anchor)
        page.trouble = trouble
        return page

    yield visit
    for page in pages:
        page.close()
    assert trouble == []


def open_everything(page):
    page.evaluate(OPEN_ALL, ".definition")
    for viewer in page.locator(".viewer").all():
        viewer.locator(".panes").wait_for()
    page.evaluate(OPEN_ALL, "details")


def shown(page):
    return page.locator(".definition:visible > summary .name").all_inner_texts()


def focused(page):
    return page.evaluate("document.activeElement.ariaLabel ?? document.activeElement.parentElement.id")


def test_hostile_text_stays_text(visit, played):
    page = visit(played)
    open_everything(page)
    hostile = page.locator("#d-hostile")
    assert hostile.locator(".answer").all_inner_texts() == [HOSTILE] * 2
    assert hostile.locator(".description").inner_text() == page.locator(".taken q").inner_text() == HOSTILE
    assert HOSTILE in hostile.locator(".marks").first.inner_text()
    assert "<img src=x onerror=alert(1)>" in hostile.locator(".node .title").all_inner_texts()
    assert page.locator("img, body link, [onerror], a:not([href^='#'])").count() == 0
    assert page.locator("script:not([type])").count() == 1
    assert page.evaluate("window.pwned") is None


def test_the_policy_would_stop_what_escaping_missed(visit, played, lab):
    markup = (
        (played.latest / "report.html")
        .read_text("utf-8")
        .replace("<main>", "<main>" + HOSTILE.partition("</pre>")[2], 1)
    )
    lab.write("results/latest/report.html", markup.encode())
    page = visit(lab)
    assert page.locator("img").count() == 1 and page.evaluate("window.pwned") is None
    assert page.evaluate("try { document.body.innerHTML = 'x' } catch (error) { error.name }") == "TypeError"
    for directive in ("script-src", "img-src", "style-src"):
        assert any(directive in message for message in page.trouble)
    page.wait_for_timeout(100)  # for the console's last words
    page.trouble.clear()


def test_filters_narrow_every_section_and_links_undo_them(visit, played):
    page = visit(played)
    assert len(shown(page)) == 6
    page.get_by_role("button", name="Passed").click()
    assert shown(page) == ["helps", "activation-jars"]
    page.get_by_role("searchbox").fill("KITCHEN")
    assert shown(page) == page.locator("#cost a:visible").all_inner_texts() == ["helps"]
    assert page.locator(".group h2:visible").count() == 1 and not page.locator(".tiles article").is_visible()
    page.get_by_role("searchbox").fill("nothing like it")
    assert page.get_by_role("status").inner_text().startswith("Showing 0 of 6")
    page.goto(page.url + "#d-hurts")
    page.locator("#d-hurts .answer").first.wait_for()
    assert len(shown(page)) == 6
    visit(played, "#d-helps").locator("#d-helps .answer").first.wait_for()


def test_the_keyboard_alone_reaches_a_sub_agents_call(visit, played):
    page = visit(played)

    def press(*keys):
        for key in keys:
            page.keyboard.press(key)

    press("j", "j", "j", "k")
    assert focused(page) == "d-crashes"
    press("/", *"kitchen", "Enter")
    assert (shown(page), focused(page)) == (["helps"], "d-helps")
    press("Enter")
    page.locator("#d-helps .panes").wait_for()
    press("Tab", "ArrowRight", "ArrowDown", "ArrowRight", "ArrowDown")
    assert focused(page) == "Task 1, baseline, trial 1: score 2 of 5"
    assert page.locator("#d-helps .prompt").inner_text() == "Do helps 1."
    left, right = (answer.bounding_box() for answer in page.locator("#d-helps .answer").all())
    assert left["y"] == right["y"] and left["x"] + left["width"] < right["x"]

    call = page.locator("#d-helps .node", has_text="smash").first
    press("Tab", "Tab", "Tab", "Enter", "Tab", "Tab", "Enter")  # to the trace, and past a call to the worker
    assert not call.is_visible()
    press("Tab", "Enter", "Tab", "Enter")
    assert call.is_visible() and "denied" in call.inner_text()
    assert page.get_by_text("refused").first.is_visible()
    press("Escape")
    assert len(shown(page)) == 6


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_both_themes_are_legible_and_no_data_is_not_red(visit, played, scheme):
    page = visit(played, color_scheme=scheme)
    open_everything(page)
    for dark in (scheme == "dark", scheme != "dark"):
        ratios = page.evaluate(CONTRAST, "h1, .badge, .cell, .quiet, .doubt, .kind, pre, a")
        assert min(ratio if dark else 1 / ratio for ratio in ratios) >= 4.5
        page.get_by_role("button", name="Light / dark").click()
    look = "node => [getComputedStyle(node).color, getComputedStyle(node).borderStyle]"
    for part in ("summary .badge", ".grid .cell"):
        failed, unmeasured = (
            page.locator(f"#d-{n} {part}").first.evaluate(look) for n in ("hurts", "crashes")
        )
        assert failed[0] != unmeasured[0] and (failed[1], unmeasured[1]) == ("solid", "dashed")


def test_the_forest_plot_puts_each_delta_on_the_axis(visit, played):
    page = visit(played)

    def span(selector):
        return page.locator(selector).evaluate(
            "n => { const b = n.getBoundingClientRect(); return [b.left, b.right] }"
        )

    zero, two = (sum(span(f".axis text:text-is('{tick}')")) / 2 for tick in ("0", "+2"))
    row = played.rows()["helps"]
    drawn = [sum(span("#d-helps > summary circle")) / 2, *span("#d-helps > summary .whisker")]
    values = [2 * (x - zero) / (two - zero) for x in drawn]
    assert values == pytest.approx([row["delta"], *row["delta_interval"]], abs=0.06)
    assert page.locator("#d-crashes > summary circle").count() == 0


@pytest.mark.parametrize("width", [320, 900])
def test_a_narrow_screen_never_scrolls_sideways(visit, played, width):
    page = visit(played, viewport={"width": width, "height": 700})
    open_everything(page)
    assert page.evaluate("document.documentElement.scrollWidth") == width
    assert page.locator("#d-helps > summary .plot").bounding_box()["width"] > 90


def test_verdicts_and_grids_need_no_script(visit, played):
    page = visit(played, java_script_enabled=False)
    page.locator("#d-hurts > summary").click()
    assert page.locator("#d-hurts .grid .cell:visible").all_inner_texts() == ["1", "1", "5", "5"]
    assert not page.get_by_role("searchbox").is_visible()


def test_the_whole_shared_suite_stays_usable(visit, lab):
    lab.use_shared_suite()
    lab.events()
    lab.panel(a="claude-x")
    lab.run("run", "-n", 2, "--trials", 1, code=1)
    lab.run("report")
    page = visit(lab)
    assert len(shown(page)) == len(lab.rows()) > 60
    assert page.locator(".pane").count() == 0  # trials wait until their definition opens
    page.get_by_role("searchbox").fill("feedback-loop-effectiveness")
    page.locator(".definition:visible > summary").click()
    page.locator(".answer").first.wait_for()
    assert page.locator(".answer").all_inner_texts() == ["GOOD answer", "plain answer"]
    assert re.search(r"Task 0.*trial 1", page.locator(".viewer:visible h3").inner_text())


def test_a_judges_reasoning_and_what_it_missed_are_shown(lab, visit):
    lab.panel(a="claude-x", b="gpt-x")
    lab.define(trials=1, delta_threshold=0)
    lab.hook("agent", r"printf '\0\1' > deck.key")
    lab.hook(
        "judge",
        r"""
        case $model in
          claude-x) printf 'It lacks soup.\nSCORE: 4\nREASON: Fair.\n' ;;
          *) printf 'I looked twice.\nSCORE: cannot tell\nREASON: It is hidden.\n' ;;
        esac; exit
    """,
    )
    lab.run()
    lab.run("report")
    pane = visit(lab, "#d-one").locator(".pane").first
    assert "soup" not in pane.inner_text()
    for fold in pane.get_by_text("Its reasoning").all():
        fold.click()
    for words in ("It lacks soup.", "cannot tell", "I looked twice.", "No judge could see deck.key"):
        assert words in pane.inner_text()
