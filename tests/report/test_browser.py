"""The page in real Chromium. Every test also fails on a request, a script error or a breach of its policy."""

import io
import re
import shlex
import zipfile

import pytest

from harness.report.page.attachments import packed
from tests.plugin_evals import suites
from tests.report import workshop
from tests.report.chromium import CHROMIUM, launch
from tests.report.scenario import HOSTILE

pytestmark = pytest.mark.slow
OPEN_ALL = """async () => {
  for (let closed; (closed = document.querySelectorAll(".current details:not([open])")).length; ) {
    closed.forEach(fold => { fold.open = true });
    await new Promise(done => setTimeout(done, 100));
  }
}"""
DEEP_LINK = "#d-memo/baseline/task0/trial3"
ELSEWHERE = '<link rel="icon" href="data:,">Elsewhere'
STALL_AT_FIRST = """if (performance.getEntriesByType("navigation")[0].type === "navigate") {
  Response.prototype.arrayBuffer = () => new Promise(() => {});
}"""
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
    .filter(node => node.checkVisibility()).map(node => light(getComputedStyle(node).color) / light(behind(node)));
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

    def visit(lab, anchor="", before="", **options):
        address = (lab.latest / "report.html").as_uri()
        pages.append(page := browser.new_page(**options))
        page.on(
            "request",
            lambda request: (
                request.url.startswith((address, "data:", "blob:")) or trouble.append(request.url)
            ),
        )
        for event in ("console", "pageerror"):
            page.on(event, lambda message: trouble.append(str(message)))
        if before:
            page.add_init_script(before)
        page.goto(address + anchor)
        page.trouble = trouble
        return page

    yield visit
    for page in pages:
        page.close()
    assert trouble == []


def go(page, anchor):
    """Follow a link, and open all that its view holds."""
    page.evaluate("anchor => { location.hash = anchor }", anchor)
    view = page.locator(f'.current[id="{anchor}"]')
    view.wait_for()
    if view.locator(".grid").count():
        view.locator(".panes").wait_for()
    page.evaluate(OPEN_ALL)
    return view


def every_view(page):
    return page.locator(".view").evaluate_all("views => views.map(view => view.id)")


def shown(page):
    return page.locator("#verdicts a.line:visible .name").all_inner_texts()


def focused(page):
    return page.evaluate("document.activeElement.ariaLabel ?? document.activeElement.hash")


def at_trial(page, words):
    page.locator(".current .asked h2", has_text=words).wait_for()
    return page.locator(".current .pane")


def test_hostile_text_stays_text(visit, played):
    page = visit(played)
    hostile = go(page, "d-hostile")
    assert hostile.locator(".answer").all_inner_texts() == [HOSTILE] * 2
    assert hostile.locator(".description").inner_text() == HOSTILE
    assert HOSTILE in hostile.locator(".marks").first.inner_text()
    assert "<img src=x onerror=alert(1)>" in hostile.locator(".path").all_inner_texts()
    assert go(page, "activation").locator(".taken q").inner_text() == HOSTILE
    for view in every_view(page):
        go(page, view)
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


def test_it_opens_on_the_regression_with_the_diff_and_both_answers(visit, worked):
    change = visit(worked).locator("#changes .change").first
    change.locator(".answer").first.wait_for()
    assert change.locator("summary").first.inner_text().split()[:2] == ["WORSE", "memo"]
    assert change.locator(".removed mark, .added mark").all_inner_texts() == ["decision,", "background,"]
    assert change.locator(".answer").all_inner_texts() == [workshop.SHARP, workshop.VAGUE]
    old, new = (answer.bounding_box() for answer in change.locator(".answer").all())
    assert old["y"] == new["y"] < 800 and old["x"] + old["width"] < new["x"]


def test_the_address_follows_down_to_a_trial_and_back_returns(visit, worked):
    page = visit(worked, viewport={"width": 1280, "height": 500})
    page.get_by_role("button", name="Failures").click()
    assert shown(page) == ["memo", "activation-memo"]
    (line := page.locator('#verdicts [href="#d-memo"]')).scroll_into_view_if_needed()
    top = page.evaluate("scrollY")
    line.click()
    at_trial(page, "Task 1, trial 1")  # the weakest
    assert page.url.endswith("#d-memo")
    page.get_by_role("link", name="Task 0, baseline, trial 3").click()
    at_trial(page, "Task 0, trial 3")
    assert page.url.endswith("#d-memo/baseline/task0/trial3")
    sent_on = visit(worked, "#" + page.url.partition("#")[2])
    assert at_trial(sent_on, "Task 0, trial 3").last.locator(".answer").inner_text() == workshop.VAGUE

    page.go_back()
    at_trial(page, "Task 1, trial 1")
    page.go_back()
    page.locator("#verdicts a.line:focus").wait_for()
    assert (shown(page), focused(page)) == (["memo", "activation-memo"], "#d-memo")
    assert page.evaluate("scrollY") == top > 0
    page.go_forward()
    at_trial(page, "Task 1, trial 1")


def leave_and_come_back(page, address):
    page.route(address, lambda route: route.fulfill(content_type="text/html", body=ELSEWHERE))
    page.goto(address)
    page.trouble.remove(address)
    page.go_back()


@pytest.mark.parametrize("other", ["a file", "a site"])
def test_back_from_another_page_returns_to_the_place_in_a_trial(visit, worked, lab, other):
    lab.write("elsewhere.html", ELSEWHERE)
    address = (lab.root / "elsewhere.html").as_uri() if other == "a file" else "http://127.0.0.1/elsewhere"
    page = visit(worked, DEEP_LINK, viewport={"width": 1280, "height": 500})
    page.locator(".cell:focus").wait_for()
    top = page.evaluate("scrollBy(0, 100), scrollY")
    leave_and_come_back(page, address)
    page.locator(".cell:focus").wait_for()
    assert at_trial(page, "Task 0, trial 3").last.locator(".answer").inner_text() == workshop.VAGUE
    assert (focused(page).partition(":")[0], page.evaluate("scrollY")) == ("Task 0, baseline, trial 3", top)


def test_back_shows_a_trial_that_was_left_before_it_was_unpacked(visit, worked, lab):
    markup = (worked.latest / "report.html").read_bytes()
    data = re.search(rb'<script type="application/json" id="data-d-memo">(.*?)</script>', markup)
    lab.write("results/latest/report.html", markup.replace(data[0], packed("data-d-memo", data[1])))
    lab.write("elsewhere.html", ELSEWHERE)
    page = visit(lab, DEEP_LINK, before=STALL_AT_FIRST, viewport={"width": 1280, "height": 500})
    assert page.locator(".viewer .pane").count() == 0
    leave_and_come_back(page, (lab.root / "elsewhere.html").as_uri())
    page.locator(".cell:focus").wait_for()
    assert 0 < page.locator(".current .asked").bounding_box()["y"] < 100


def test_back_focuses_the_link_that_was_followed_where_two_have_its_address(visit, played):
    page = visit(played)
    assert page.locator('#overview [href="#d-activation-jars"]').count() == 2
    page.locator('#verdicts [href="#d-activation-jars"]').click()
    at_trial(page, "Task")
    page.go_back()
    page.locator('#verdicts [href="#d-activation-jars"]:focus').wait_for()


def test_a_change_has_a_link(visit, worked):
    page = visit(worked)
    page.locator("#changes summary", has_text="activation-memo").click()
    assert page.url.endswith("#c-activation-memo")
    page = visit(worked, "#c-activation-memo")
    page.locator("#c-activation-memo .answer").first.wait_for()
    page.locator("#c-activation-memo > summary:focus").wait_for()


def test_three_conditions_stand_side_by_side_on_a_laptop(visit, worked):
    panes = at_trial(visit(worked, "#d-memo", viewport={"width": 1280, "height": 720}), "Task 1")
    assert len({pane.bounding_box()["y"] for pane in panes.all()}) == 1 and panes.count() == 3


def test_each_id_has_its_own_link_and_a_dead_one_says_so(visit, worked):
    for name in ("резюме", "письмо"):
        page = visit(worked, f"#d-{name}")
        at_trial(page, "Task 0")
        assert page.locator(".current .prompt").inner_text() == f"Do {name} 0."
    for gone in ("#d-gone", "#d-memo/baseline/task9/trial1", "#%"):
        assert visit(worked, gone).get_by_role("alert").inner_text() == f"This report has nothing at {gone}."


def test_filters_narrow_the_list_and_are_part_of_the_address(visit, played):
    page = visit(played)
    assert len(shown(page)) == 6
    page.get_by_role("button", name="Passed").click()
    assert shown(page) == ["helps", "activation-jars"]
    page.get_by_role("searchbox").fill("KITCHEN")
    assert shown(page) == ["helps"] and page.locator(".group h3:visible").count() == 1
    assert shown(visit(played, "#" + page.url.partition("#")[2])) == ["helps"]
    page.get_by_role("searchbox").fill("nothing like it")
    assert page.get_by_role("status").inner_text().startswith("Showing 0 of 6")
    page.keyboard.press("Escape")
    assert len(shown(page)) == 6
    page = visit(played, "#verdicts?show=worse")  # a link from a run that had such verdicts
    assert shown(page) == []
    page.keyboard.press("Escape")
    assert len(shown(page)) == 6


def test_the_keyboard_alone_reaches_a_sub_agents_call(visit, played):
    page = visit(played)

    def press(*keys):
        for key in keys:
            page.keyboard.press(key)

    def tab_to(words):
        for _ in range(30):
            press("Tab")
            if words in page.evaluate("document.activeElement.ariaLabel ?? document.activeElement.innerText"):
                return
        pytest.fail(f"Tab never reached {words}")

    press("/", *"kitchen", "Enter")
    assert (shown(page), focused(page)) == (["helps"], "#d-helps")
    press("Enter")
    at_trial(page, "Task 0, trial 1")
    tab_to("Task 0, with-skill, trial 1")
    press("ArrowRight", "ArrowDown", "ArrowDown", "ArrowDown")
    at_trial(page, "Task 1, trial 2")
    assert page.url.endswith("#d-helps/with-skill/task1/trial2") and "Task 1, with-skill, trial 2" in focused(
        page
    )
    tab_to("smash")
    assert "denied" in page.evaluate("document.activeElement.innerText")
    press("Enter")
    page.locator(".current .branch .branch pre", has_text="refused").first.wait_for()
    press("j")
    page.locator("#d-activation-jars.current").wait_for()
    press("k")
    page.locator("#d-helps.current").wait_for()
    press("Escape")
    page.locator("#verdicts a.line:focus").wait_for()
    assert (shown(page), focused(page)) == (["helps"], "#d-helps")
    press("Escape", "k", "k", "j")
    assert (len(shown(page)), focused(page)) == (6, "#d-hostile")


def test_folds_outlast_a_change_of_cell_and_the_theme_a_reload(visit, worked):
    page = visit(worked, "#d-tidy", color_scheme="light")
    own = at_trial(page, "trial 1").first
    own.get_by_text("What it read").click()
    own.get_by_text("Changed files").click()
    own.get_by_text("It is tidy.").wait_for()
    page.get_by_role("link", name="Task 0, with-skill, trial 2").click()
    own = at_trial(page, "trial 2").first
    own.get_by_text("It is tidy.").wait_for()
    assert own.get_by_text("Bash").first.is_visible() and not own.locator(".path").count()

    page.get_by_role("button", name="Light / dark").click()
    page.reload()
    assert page.evaluate("getComputedStyle(document.documentElement).colorScheme") == "dark"


def test_pictures_and_documents_are_shown_and_files_can_be_saved(visit, worked):
    page = visit(worked, "#d-memo/with-skill/task0/trial1")
    own = at_trial(page, "Task 0").nth(1)
    own.get_by_text("Move the archive by 3 May.").wait_for()
    assert own.locator("img").evaluate("image => image.decode().then(() => image.naturalWidth)") == 320
    with page.expect_download() as saving:
        own.get_by_label("Save memo.docx").click()
    data = saving.value.path().read_bytes()
    assert (saving.value.suggested_filename, data) == (
        "memo.docx",
        (worked.folder / "work/memo.docx").read_bytes(),
    )
    assert zipfile.is_zipfile(io.BytesIO(data))


def test_a_conversation_reads_as_one(visit, worked):
    talk = at_trial(visit(worked, "#d-travel"), "Task 0").first.locator(".talk > *")
    assert [" ".join(words.split()) for words in talk.all_inner_texts()] == [
        "User Book my trip.",
        "Agent Which city are you going to?",
        "User (simulated) Lisbon, on 3 May.",
        "MCP rail book Lisbon · side: window",
        "Agent Booked: PT-114, by the window.",
    ]


def test_long_paths_and_prompts_are_whole_and_nothing_shows_raw(visit, worked):
    view = go(visit(worked), "d-tidy")
    assert view.locator(".prompt").inner_text() == workshop.LONG_PROMPT
    assert "[31m" not in view.inner_text()
    view.locator(".asides").evaluate_all("all => all.forEach(one => one.remove())")  # judges do read JSON
    assert "\\\\" not in view.inner_text()
    own = view.locator(".pane").first
    path = own.locator(".path").first
    assert path.inner_text() == workshop.LONG_PATH
    assert path.bounding_box()["width"] < own.bounding_box()["width"]
    texts = own.locator(".step pre, .marks code").all_inner_texts()
    assert {r'output not_matches: "\d+"', r"grep -P '\d+' C:\logs", "3 failed", workshop.NOTES} <= set(texts)


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_both_themes_are_legible_and_no_data_is_not_red(visit, worked, scheme):
    page = visit(worked, color_scheme=scheme)
    for view in ("overview", "d-memo", "d-travel", "d-tidy", "s-memo", "skills", "cost"):
        go(page, view)
        parts = "h1, h4, .caption, .badge, .cell, .quiet, .doubt, .title, .label, pre, .diff *, .turn p, a"
        ratios = page.evaluate(CONTRAST, parts)
        assert min(ratio if scheme == "dark" else 1 / ratio for ratio in ratios) >= 4.5, view
    look = "node => [getComputedStyle(node).color, getComputedStyle(node).borderStyle]"
    for part in ("h1 .badge", ".grid .s2, .grid .nodata"):
        failed, unmeasured = (
            go(page, f"d-{n}").locator(part).first.evaluate(look) for n in ("memo", "migrate")
        )
        assert failed[0] != unmeasured[0] and (failed[1], unmeasured[1]) == ("solid", "dashed")


def test_the_forest_plot_puts_each_delta_on_the_axis(visit, played):
    page = visit(played)

    def span(selector):
        return page.locator(f"#verdicts {selector}").evaluate(
            "n => { const b = n.getBoundingClientRect(); return [b.left, b.right] }"
        )

    zero, two = (sum(span(f".axis text:text-is('{tick}')")) / 2 for tick in ("0", "+2"))
    row = played.rows()["helps"]
    drawn = [sum(span('[href="#d-helps"] circle')) / 2, *span('[href="#d-helps"] .whisker')]
    values = [2 * (x - zero) / (two - zero) for x in drawn]
    assert values == pytest.approx([row["delta"], *row["delta_interval"]], abs=0.06)
    assert page.locator('[href="#d-crashes"] circle').count() == 0


@pytest.mark.parametrize("width", [320, 920])
def test_a_narrow_screen_keeps_the_scores_and_the_baseline_and_never_scrolls_sideways(
    visit, worked, played, width
):
    for lab in (played, worked):
        page = visit(lab, viewport={"width": width, "height": 700})
        for view in every_view(page):
            go(page, view)
            assert page.evaluate("document.documentElement.scrollWidth") == width, view
    line = go(page, "overview").locator('a.line[href="#d-tidy"]')
    assert line.locator(".scores").is_visible() and line.locator(".plot").bounding_box()["width"] > 90
    grid = go(page, "d-tidy").locator(".grid")
    assert grid.evaluate(
        "grid => [grid.scrollWidth - grid.clientWidth, grid.scrollHeight - grid.clientHeight]"
    ) == [0, 0]
    page.get_by_label("Task 0, baseline, trial 10").click()
    at_trial(page, "trial 10")
    page.wait_for_timeout(100)
    assert 0 < page.locator(".current .pane.chosen").bounding_box()["y"] < 700


def test_verdicts_and_grids_need_no_script(visit, played):
    page = visit(played, java_script_enabled=False)
    page.locator('#verdicts [href="#d-hurts"]').click()
    assert page.locator(".grid .cell:visible").all_inner_texts() == ["5", "5", "1", "1", "5", "5"]
    assert not page.get_by_role("searchbox").is_visible()
    page.locator(".grid .cell:visible").first.click(force=True)
    assert page.url.endswith("#d-hurts")


def test_a_real_trace_can_be_followed_at_the_shared_suites_size(visit, lab):
    workshop.at_full_size(lab)
    lab.run("report")
    assert (lab.latest / "report.html").stat().st_size < 25e6
    page = visit(lab, viewport={"width": 1400, "height": 900})
    assert len(shown(page)) == len(lab.rows()) > 60
    assert page.locator(".pane").count() == 0  # trials wait until their definition opens
    row = lab.rows()["feedback-loop-effectiveness"]
    page.get_by_role("searchbox").fill(row["name"])
    page.keyboard.press("Enter")
    page.keyboard.press("Enter")
    at_trial(page, "Task")
    page.evaluate(OPEN_ALL)
    own = page.locator(".current .pane").first
    assert own.locator(".step.call").count() > 33 and own.locator(".branch .step").count() > 0
    assert own.locator(".step.call").last.locator("summary").inner_text() == "Write notes.txt"
    assert own.locator(".step.file pre").inner_text() == workshop.NOTES
    assert "Runs the failing test BEFORE" in own.locator(".asides pre").inner_text()

    output = own.locator(".step.call pre:has(.cut)").first
    program, *words = shlex.split(output.locator(".cut code").inner_text())
    head, tail = output.evaluate("node => [node.firstChild.data, node.lastChild.data]")
    cut = int(re.sub(r"\D", "", output.locator(".cut").inner_text().partition(" ")[0]))
    whole = lab.run(*words, "--json", program=program).json
    texts = [part["text"] for step in whole["steps"] for part in step["parts"]]
    assert any(
        len(one) == len(head + tail) + cut and one.startswith(head) and one.endswith(tail) for one in texts
    )


def test_a_graders_votes_stand_below_it(lab, visit):
    suites.plugin(lab)
    suites.case(lab, graders={"kind": suites.llm("Is kind.")})
    lab.hook("judge", r"""[ $model = gpt-x ] && printf 'No greeting.\nSCORE: 1\nREASON: Curt.\n' && exit""")
    lab.run("run", "jars")
    lab.run("report")
    view = go(visit(lab, viewport={"width": 320, "height": 700}), "d-jars.one")
    assert view.locator(".graders").evaluate("table => table.scrollWidth - table.clientWidth") == 0
    votes = view.locator(".pane").first.locator(".votes > li")
    assert votes.locator(".badge").all_inner_texts() == ["PASS", "FAIL", "PASS"]
    reasoning, ballot = votes.nth(1).locator("pre").all_inner_texts()
    assert reasoning == "No greeting." and "CRITERIA:\nIs kind." in ballot
    assert "criteria: Is kind." in view.locator(".asked").inner_text()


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
    pane = at_trial(visit(lab, "#d-one"), "Task 0").first
    assert "soup" not in pane.inner_text()
    for fold in pane.get_by_text("Its reasoning").all():
        fold.click()
    for words in ("It lacks soup.", "cannot tell", "I looked twice.", "No judge could see deck.key"):
        pane.get_by_text(words).first.wait_for()
