"""The pages and the dashboard, in a real Chromium."""

import json
import os
import re
import shutil
import subprocess

import numpy as np
import optuna
import pandas as pd
import pytest
from PIL import Image
from playwright.sync_api import sync_playwright

from tuner.storage.folder import RunFolder

TAG = "<b>x</b>"
MARKUP = [TAG, "</script><img src=x>", '<a href="//x">y', "&lt;%{z}"]
SEARCH = ["history", "curves", "slice", "widths"]
FULL_RUN = ["promoted", "training", "terms"]
# Each chart's name, whether it has marks of data, and whether it fills its place.
CHARTS = """[...document.querySelectorAll(".chart")].map((chart) => [
    chart.closest("figure").dataset.chart,
    !!chart.querySelector(".cartesianlayer :is(.point, .js-line, image)"),
    Math.abs(chart.querySelector(".main-svg").clientWidth - chart.parentNode.clientWidth) < 2,
])"""
PAST_THE_PAPER = """[...document.querySelectorAll("td, th, .main-svg, img")]
    .filter((one) => one.getBoundingClientRect().right >
        document.body.getBoundingClientRect().right + 1)
    .map((one) => one.outerHTML.slice(0, 80))"""


@pytest.fixture(scope="module")
def browser(require):
    require(path := shutil.which("chromium"), "chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture
def visit(browser):
    """Open a file with the network off, check it at both widths, and give the page."""
    context = browser.new_context(offline=True, viewport={"width": 390, "height": 900})
    context.set_default_timeout(120_000)

    def open_file(path, charts):
        page, problems = context.new_page(), []
        page.on("console", lambda message: problems.append(message.text))
        page.on("pageerror", problems.append)
        page.on("request", lambda sent: sent.url == path.as_uri() or problems.append(sent.url))
        page.goto(path.as_uri())
        page.evaluate("document.querySelectorAll('details').forEach((one) => one.open = true)")
        for width in (390, 1_440):
            page.set_viewport_size({"width": width, "height": 900})
            page.wait_for_function(f"() => {CHARTS}.every((chart) => chart[2])")
            assert page.evaluate(CHARTS) == [[name, True, True] for name in charts]
            assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert page.evaluate("[...document.images].every((image) => image.naturalWidth > 0)")
        assert problems == []
        return page

    yield open_file
    context.close()


def test_images_with_a_first_screen_and_a_table_that_sorts(visit, finished_run):
    paid = RunFolder(finished_run).read_summary()["gains"]["search"]["beyond_noise"]
    charts = ["distances", *SEARCH, *["importance"] * paid, *FULL_RUN]
    page = visit(finished_run / "report.html", charts)
    for part in (
        ".score",
        ".finding pre",
        ".opening img",
        "#likeness tbody",
        "#use",
        "#disclosure h3",
    ):
        box = page.locator(part).first.bounding_box()
        assert box["y"] + box["height"] < 900

    def scores():
        cells = page.locator("#trials td:nth-child(3)").all_text_contents()
        return [float(cell) for cell in cells if "(" not in cell]

    unsorted = scores()
    assert "default" in page.locator("#trials tbody tr").first.text_content()
    for descending in (True, False):
        page.locator("#trials").get_by_role("button", name="score").first.click()
        assert scores() == sorted(unsorted, reverse=descending) != unsorted
        assert "pruned" in page.locator("#trials tbody tr").last.text_content()

    colour = "getComputedStyle(document.querySelector('.xtick text')).fill"
    light = page.evaluate(colour)
    page.emulate_media(color_scheme="dark")
    assert page.evaluate(colour) != light


def test_table(visit, table_run):
    charts = ["plane", "pairs-real", "pairs-made", "distances", *SEARCH, "promoted"]
    page = visit(table_run / "report.html", charts)
    names = page.locator("#model ~ .margins .margin b").all_text_contents()
    assert names == ["plan", "age", "income", "discount", "active", "joined"]
    assert "Replaced by stand-ins: customer_id, email, note." in page.inner_text("#disclosure")

    assert page.pdf(prefer_css_page_size=True).count(b"/MediaBox [0 0 59") > 3  # A4's points.
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    page.wait_for_function(f"() => {CHARTS}.every((chart) => chart[2])")
    assert page.evaluate(PAST_THE_PAPER) == []
    assert (
        page.evaluate("getComputedStyle(document.querySelector('.bars i')).printColorAdjust")
        == "exact"
    )


def test_firefox_draws_the_charts(table_run, tmp_path):
    """Playwright drives only its own build, so this reads a screenshot."""
    if not (firefox := shutil.which("firefox") or shutil.which("firefox-esr")):
        pytest.skip("needs Firefox")
    page = (table_run / "report.html").read_text("utf-8")
    check = (
        f"<script>if ({CHARTS}.every((c) => c[1])) document.body.style.background = 'lime'</script>"
    )
    (path := tmp_path / "page.html").write_text(page.replace("</body>", check + "</body>"), "utf-8")
    # Every request of its own would go to a proxy that is not there.
    offline = {
        "network.proxy.type": 1,
        "network.proxy.socks": "127.0.0.1",
        "network.proxy.socks_port": 9,
    }
    offline |= {"network.proxy.socks_remote_dns": True, "network.proxy.failover_direct": False}
    lines = (f"user_pref({json.dumps(key)}, {json.dumps(one)});" for key, one in offline.items())
    (tmp_path / "user.js").write_text("\n".join(lines))
    words = "--headless", "--profile", tmp_path, "--screenshot", tmp_path / "s.png", path.as_uri()
    subprocess.run(
        [firefox, *words], check=True, capture_output=True, env=os.environ | {"HOME": str(tmp_path)}
    )
    assert Image.open(tmp_path / "s.png").convert("RGB").getpixel((2, 2)) == (0, 255, 0)


def test_study_with_no_finished_trial(visit, finished_run, command, tmp_path):
    folder = RunFolder(tmp_path)
    shutil.copy(finished_run / "study.toml", tmp_path)
    folder.create_database()
    with folder.storage() as storage:
        study = optuna.create_study(storage=storage, study_name="mmd-tune", direction="maximize")
        (trial := study.ask()).suggest_float("bandwidth", 0.1, 1, log=True)
        trial.report(20.0, 3)
        study.ask()
    assert command("report", tmp_path).status == 0
    page = visit(folder.report, ["curves", "slice"])
    assert "It has no model yet" in page.inner_text("#verdict")


def test_markup_stays_text_in_a_report_and_a_comparison(
    visit, finished_run, command, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    random, name = np.random.default_rng(0), "<img src=x onerror=alert(1)>" + "w" * 60
    columns = {one: random.normal(size=200) for one in MARKUP}
    pd.DataFrame(columns | {"kind": random.choice(MARKUP, 200)}).to_csv(f"{name}.csv", index=False)
    pd.DataFrame(columns).iloc[:, :2].to_csv("two.csv", index=False)
    assert command("train", f"{name}.csv", "--out", name, "--iterations", 1).status == 0
    assert command("train", "two.csv", "--out", "two", "--iterations", 1).status == 0
    assert command("report", name, finished_run, "two").status == 0

    def texts(page, selector):
        assert page.locator("img[src=x], a[href*='//x'], svg a, tspan[style*=bold]").count() == 0
        return page.locator(selector).all_text_contents()

    charts = ["plane", "pairs-real", "pairs-made", "distances"]
    page = visit(tmp_path / name / "report.html", charts)
    assert texts(page, "h1") == [f"An MMD net for {name}.csv"]
    assert {*texts(page, ".bars span")} == {*MARKUP} < {*texts(page, "th")}
    ticks = texts(page, "[data-chart=pairs-real] .xtick text")
    assert ticks == [one if len(one) <= 16 else one[:15] + "…" for one in MARKUP]
    page.evaluate("Plotly.Fx.hover(document.querySelectorAll('.chart')[1], {xval: 0, yval: 2})")
    assert texts(page, ".hovertext")[0].startswith(f"{MARKUP[3]} and {TAG}: ")

    page = visit(tmp_path / "two/report.html", charts)
    assert texts(page, "[data-chart=plane] :is(.xtitle, .ytitle)") == MARKUP[:2]

    runs = (tmp_path / name, finished_run, tmp_path / "two")
    fingerprints = [RunFolder(run).read_settings().fingerprint for run in runs]
    page = visit(tmp_path / "comparison.html", fingerprints)
    assert texts(page, ".runs thead th + th")[0] == name
    assert texts(page, ".legendtext")[0] == name[:39] + "…"


def test_dashboard_shows_a_picture_during_a_search(browser, spawn, wait_until, trials_of, tmp_path):
    # After its first trial the search waits, and leaves the cores to the browser.
    before = """
import threading, tuner.run.search_loop as search
first = search.next_trial
search.next_trial = lambda run, *rest: threading.Event().wait() if run.trials else first(run, *rest)
"""
    words = "--trials", 5, "--iterations", 9, "--device", "cpu", "--dashboard", "--port", 0
    process = spawn("tune", "--out", tmp_path / "run", *words, before=before)
    address = wait_until(lambda: re.search(r"Dashboard at (\S+)\n", process.output()))[1]
    wait_until(lambda: any(trial.state.is_finished() for trial in trials_of(tmp_path / "run")))
    page = browser.new_page()
    page.set_default_timeout(120_000)
    page.goto(f"{address}dashboard/studies/1/trials")
    picture = page.locator("img[src*='/artifacts/'][src$='0-9']")
    picture.wait_for()
    assert picture.evaluate("(image) => image.decode().then(() => image.naturalWidth)") == 202
    assert "variance_ratio" in page.inner_text("body")
    assert RunFolder(tmp_path / "run").is_live()
    page.close()
