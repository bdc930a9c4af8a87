"""The pages in real browsers. DASHBOARD_URL points the tests that take `url` at a running one."""

import os
import re
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import httpx
import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

from semcsi_console.dashboard import reports
from semcsi_console.loadtest.run import Load, run_load
from semcsi_console.loadtest.traffic import prepare_traffic
from semcsi_console.local import child
from stand_ins import balancer
from support import assert_error, program, refused

PATIENCE_MS = 120_000
# Neither browser may call home.
CHROMIUM_FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-quic",
    "--disable-sync",
]
FIREFOX_PREFERENCES = {
    "network.dns.disabled": True,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "datareporting.policy.dataSubmissionEnabled": False,
    "toolkit.telemetry.enabled": False,
}
in_both_browsers = pytest.mark.parametrize("page", ["chromium", "firefox"], indirect=True)
expect.set_options(timeout=PATIENCE_MS)


@pytest.fixture(scope="module")
def url(request):
    if given := os.environ.get("DASHBOARD_URL"):
        yield given
        return
    ue, gnb = request.getfixturevalue("urls")
    with child("dashboard", "--ue-url", ue, "--gnb-url", gnb) as dashboard:
        yield dashboard.url


@pytest.fixture(scope="module")
def browser():
    """Starts each browser when it is first asked for."""
    started = {}
    with sync_playwright() as playwright:
        launchers = {
            "chromium": lambda: playwright.chromium.launch(
                executable_path=program("chromium"), args=CHROMIUM_FLAGS
            ),
            # This channel drives an ordinary Firefox, through WebDriver BiDi.
            "firefox": lambda: playwright.firefox.launch(
                channel="moz-firefox",
                executable_path=program("firefox-esr"),
                firefox_user_prefs=FIREFOX_PREFERENCES,
            ),
        }
        yield lambda name: started.get(name) or started.setdefault(name, launchers[name]())
        for running in started.values():
            running.close()


@pytest.fixture
def page(browser, request):
    tab = browser(getattr(request, "param", "chromium")).new_page(
        viewport={"width": 1366, "height": 657}
    )
    tab.set_default_timeout(PATIENCE_MS)
    faults, addresses = [], set()
    tab.on("pageerror", lambda error: faults.append(error))
    tab.on("request", lambda request: addresses.add(request.url))
    yield tab
    tab.close()
    assert not faults
    assert all(re.match(r"data:|http://(127\.0\.0\.1|localhost):", sent) for sent in addresses)


def settle(page):
    """Wait until all of the page fits its controls."""
    expect(page.locator("body")).to_have_attribute("class", "")


def visit(page, url):
    page.goto(url)
    settle(page)


def numbers(page, selector):
    text = " ".join(page.locator(selector).all_text_contents()).replace("−", "-").replace(",", "")
    return [float(found) for found in re.findall(r"-?\d+(?:\.\d+)?", text)]


def place(page, plot, mark):
    """Where a circle lies in a plot, from −1 to 1 rightward and upward."""
    return page.evaluate(
        """([plot, mark]) => {
            const frame = document.querySelector(`${plot} .frame`).getBBox();
            const { cx, cy } = document.querySelector(`${plot} ${mark}`);
            return [2 * (cx.baseVal.value - frame.x) / frame.width - 1,
                    1 - 2 * (cy.baseVal.value - frame.y) / frame.height];
        }""",
        [plot, mark],
    )


def brightest(page, plot):
    """The middle of a picture's yellowest pixels, as `place` gives it."""
    green = np.array(
        page.evaluate(
            """async plot => {
                const image = new Image();
                image.src = document.querySelector(`${plot} image`).getAttribute("href");
                await image.decode();
                const { width, height } = image;
                const pen = new OffscreenCanvas(width, height).getContext("2d");
                pen.drawImage(image, 0, 0);
                return Array.from({ length: height }, (_, y) =>
                    [...pen.getImageData(0, y, width, 1).data.filter((_, i) => i % 4 === 1)]);
            }""",
            plot,
        )
    )
    down, across = (np.argwhere(green == green.max()).mean(axis=0) + 0.5) / green.shape
    return [2 * across - 1, 1 - 2 * down]


def assert_plots_have_ticks_and_units(page, count):
    plots = page.locator(".plot:has(svg)").all()
    assert len(plots) == count
    for plot in plots:
        labels = plot.locator(".label").all_text_contents()
        assert all(re.search(r", (°|µs|m|ms|dB|MHz|bits|bit/s/Hz)$", label) for label in labels)
        for axis in "xy"[: len(labels)]:
            assert plot.locator(f".tick.{axis}").count() >= 2


@in_both_browsers
def test_the_panels_agree_on_a_typical_first_user(page, url):
    visit(page, url)
    assert page.inner_text("#model-name") == "default"
    assert page.locator("#found .user").all_inner_texts() == ["yes", "yes"]
    assert "as often as the sweep, and matches the channel better" in page.inner_text("#verdict")
    assert "64 antennas × 43 frequencies × 2 parts" in page.inner_text("#pilot-text")
    assert_plots_have_ticks_and_units(page, 8)

    told = np.sin(np.radians([numbers(page, f".{row} td")[0] for row in ("azimuth", "elevation")]))
    ring, beam = place(page, "#noisy", ".path"), place(page, "#beams", ".chosen")
    assert ring[0] == pytest.approx(told[0], abs=0.01)
    assert beam == pytest.approx(told, abs=1 / 16 + 0.01)  # half a beam
    assert brightest(page, "#beams")[0] == pytest.approx(beam[0], abs=1 / 16 + 0.01)
    for picture in ("#noisy", "#rebuilt", "#true"):
        assert brightest(page, picture) == pytest.approx(ring, abs=0.06)
    assert numbers(page, "#csi-text")[0] == numbers(page, "#sgcs .user")[0]

    # The bars and the deadline share one scale, however long the hops took.
    (ue_ms,), (gnb_ms,) = numbers(page, "#ue-ms"), numbers(page, "#gnb-ms")
    frame, gnb, deadline = (
        page.eval_on_selector(
            f"#timeline .{name}", "e => (({x, width}) => [x, width])(e.getBBox())"
        )
        for name in ("frame", "gnb", "deadline")
    )
    drawn_ms = 2.46 * (sum(gnb) - frame[0]) / (deadline[0] - frame[0])
    assert drawn_ms == pytest.approx(ue_ms + gnb_ms, abs=0.02)
    assert sum(gnb) <= sum(frame)


@in_both_browsers
def test_a_dot_on_the_map_agrees_with_the_panels(page, url):
    visit(page, url)
    found, first = numbers(page, "#found .map")[0], page.inner_text("#user-name")
    assert found > 97
    page.get_by_text("16 bits").click()
    page.fill("#snr", "-15")
    page.locator("#measure").get_by_text("Gain loss").click()
    settle(page)
    assert numbers(page, "#found .map")[0] < found - 5
    assert page.locator("#message .bits i").count() == 16
    assert "do not carry the main path's own delay" in page.inner_text("#csi-text")

    worst = page.locator("#map [data-user]").last
    assert worst.get_attribute("fill") == "rgb(68,1,84)"  # 1 dB or more
    worst.click()
    expect(page.locator("#user-name")).not_to_have_text(first)
    assert page.inner_text("#user-name") == f"User {worst.get_attribute('data-user')}."
    assert numbers(page, "#loss .user")[0] >= 1
    assert numbers(page, "#beam-text")[-1] == numbers(page, "#loss .user")[0]


def test_every_user_alone_does_as_in_the_map(url):
    with httpx.Client(base_url=f"{url}/api/campus", timeout=120, params={"snr_db": -15}) as api:
        whole = api.get("map").json()["model"]
        for user in range(0, len(whole["beam"]), 100):
            alone = api.get(f"users/{user}").json()["model"]
            assert alone == pytest.approx({name: v[user] for name, v in whole.items()}, abs=1e-4)


@in_both_browsers
@pytest.mark.parametrize("view", ["", "reports.html"])
def test_nothing_overflows_at_any_width(page, url, view):
    visit(page, f"{url}/{view}")
    for width in (320, 620, 720, 844, 900, 1000, 1150, 1240, 2560):
        page.set_viewport_size({"width": width, "height": 657})
        # Until the plots have been drawn again, their text is scaled.
        page.wait_for_function(
            """() => [...document.querySelectorAll(".plot svg")].every(
                svg => Math.abs(svg.viewBox.baseVal.width - svg.parentNode.clientWidth) < 1)"""
        )
        outside = page.evaluate(
            """() => [...document.querySelectorAll(".card :is(table, svg, text, label, .bits)")]
                .filter(inner => {
                    const [own, card] = [inner, inner.closest(".card")]
                        .map(element => element.getBoundingClientRect());
                    return own.left < card.left || own.right > card.right;
                }).map(inner => inner.outerHTML.slice(0, 100))"""
        )
        assert (width, outside) == (width, [])
        assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_a_choice_shows_without_scrolling(page, url):
    visit(page, url)
    for size, shown in (
        ((1366, 657), "#beams"),
        ((844, 700), "#noisy"),
        ((320, 640), "#user-text"),
    ):
        page.set_viewport_size(dict(zip(("width", "height"), size, strict=True)))
        if size[0] == 320:
            page.eval_on_selector("#campus", "card => card.scrollIntoView()")
        before = page.inner_text("#user-name")
        page.press("#map", "ArrowDown")
        expect(page.locator("#user-name")).not_to_have_text(before)
        for part in ("#map", shown):
            expect(page.locator(part)).to_be_in_viewport(ratio=0.99)


@in_both_browsers
def test_on_a_slow_link_the_walk_waits_for_each_answer(page, url):
    def slowly():
        time.sleep(0.3)
        return url

    with balancer(slowly) as slow_url:
        visit(page, slow_url)
        page.evaluate(
            """() => {
                window.seen = [];
                new MutationObserver(() => seen.push([
                    document.querySelector(".selected").dataset.selected,
                    document.getElementById("user-name").textContent.match(/\\d+/)[0],
                ])).observe(document.querySelector("main"), { childList: true, subtree: true });
            }"""
        )
        page.press("#walk", "Enter")
        page.wait_for_function("() => new Set(seen.map(pair => pair[1])).size >= 4")
        page.press("#walk", "Enter")
        settle(page)
        assert all(ringed == described for ringed, described in page.evaluate("seen"))
        # After a click, the panels say that they are out of date until the answer comes.
        faded = page.evaluate(
            """() => {
                document.querySelector("[data-user='7']").dispatchEvent(
                    new MouseEvent("click", { bubbles: true }));
                return document.body.className;
            }"""
        )
        assert faded == "awaiting-user"
        expect(page.locator("#user-name")).to_have_text("User 7.")
        page.goto("about:blank")


def test_a_load_test_says_what_it_was_of(page, url):
    visit(page, url)
    page.get_by_role("button", name="load test").click()
    page.get_by_text("32 bits").click()
    expect(page.locator("#load-result")).to_contain_text(
        re.compile("with the default model, 8 numbers and 10.dB: 1,500 reports.*none failed")
    )


def test_outages_and_two_models_are_named_in_steady_words(page, urls):
    behind, alert = None, page.get_by_role("alert")
    with (
        balancer(lambda: behind) as gnb,
        child("dashboard", "--ue-url", urls[0], "--gnb-url", gnb) as dashboard,
    ):
        page.goto(dashboard.url)
        expect(alert).to_contain_text("The gNB service is not answering.")
        page.get_by_role("button", name="load test").click()
        expect(page.locator("#load-result")).to_contain_text("needs both services")

        with child("serve", "gnb", "--model", "paper") as paper:
            behind = paper.url
            expect(alert).to_contain_text("UE runs the default model and the gNB the paper model")
            page.evaluate(
                """() => {
                    window.changes = 0;
                    new MutationObserver(() => changes++).observe(trouble, { childList: true });
                }"""
            )
            page.fill("#snr", "0")
            for _ in range(2):
                page.wait_for_event("response", lambda reply: reply.url.endswith("/services"))
            assert (page.evaluate("changes"), alert.is_visible()) == (0, True)
            behind = urls[1]
            settle(page)
            traffic = prepare_traffic(urls[0], paper.url, hop="ue")
        assert numbers(page, "#sgcs .map")[0] > 0.8

        # What a load test gives when the service has gone.
        gone = replace(traffic, ue=replace(traffic.ue, url=paper.url))
        with ThreadPoolExecutor() as thread:  # Playwright holds this thread's event loop
            lost = thread.submit(run_load, gone, Load(500, 0.02)).result()
        page.route("**/loadtest", lambda route: route.fulfill(json=lost))
        page.get_by_role("button", name="load test").click()
        expect(page.locator("#load-result")).to_contain_text(
            re.compile(r"None was answered: 10 failed \(connection refused\)\.$")
        )
        page.goto("about:blank")


def children(pid):
    tasks = Path(f"/proc/{pid}/task").glob("*/children")
    return [int(number) for task in tasks for number in task.read_text("utf-8").split()]


@pytest.mark.skipif(not Path("/proc/self/task").exists(), reason="finds processes through /proc")
def test_the_papers_model_is_described_truly_and_restarted(page, browser):
    with child("dashboard", "--model", "paper") as dashboard:
        firefox = browser("firefox").new_page()
        for tab in (firefox, page):
            visit(tab, dashboard.url)
            model, sweep = numbers(tab, "#found .map")
            verdict = tab.inner_text("#verdict")
            assert model < sweep
            assert "the paper model finds the best beam less often" in verdict
            model, sweep = numbers(tab, "#sgcs .map")
            assert ("better than" in verdict) == (model > sweep + 0.005)
            assert "trained for one site" in verdict
            assert (tab.locator("meter").count(), tab.locator(".path").count()) == (8, 0)
        firefox.close()

        first = children(dashboard.process.pid)
        os.kill(first[0], signal.SIGKILL)
        page.press("#map", "ArrowDown")
        expect(page.get_by_role("alert")).to_contain_text("not answering")
        settle(page)
        again = children(dashboard.process.pid)
        assert len(set(again) - set(first)) == 1
    assert not any(Path(f"/proc/{pid}").exists() for pid in again)


@in_both_browsers
def test_the_reports_view_states_what_its_curves_show(page, url):
    visit(page, f"{url}/reports.html")
    assert_plots_have_ticks_and_units(page, 5)
    curves = httpx.get(f"{url}/api/reports/curves?rank=2&snr_db=10", timeout=120).json()
    for served, label in (("one", "one user"), ("four", "four users at once")):
        page.get_by_text(label, exact=True).click()
        percent, ours, theirs = numbers(page, "#headline")
        rate = next(point[served] for point in curves["etype2"] if round(point["bits"]) == theirs)
        rates, bits = ([point[name] for point in curves["paths"]] for name in (served, "bits"))
        assert ours == pytest.approx(np.interp(rate, rates, bits), abs=0.51)
        assert percent == pytest.approx(100 * ours / theirs, abs=1.5)
        lowest, highest = numbers(page, "#range")
        assert lowest <= percent <= highest < 70

    page.fill("#user", "5")
    page.fill("#bits", "8")
    settle(page)
    assert page.inner_text("#message-text").startswith("User 5 ")
    assert page.locator("#message .bits i").count() == 384
    assert page.locator("#paths .bubble").count() == numbers(page, "#paths-text")[0] > 3
    assert 90 < numbers(page, "#precoder-text")[-2] <= 100


def test_the_listed_paths_and_the_pictures_point_where_the_channel_does(client, monkeypatch):
    """Two plane waves: the stronger at 30°, the other at −14.5° and 0.3 µs later."""
    column, hertz = np.arange(32)[:, None] // 2 % 8, 180e3 * np.arange(52)
    first = np.exp(1j * np.pi * 0.5 * column) * np.ones(52)
    second = 0.6 * np.exp(-1j * np.pi * 0.25 * column - 2j * np.pi * 0.3e-6 * hertz)
    monkeypatch.setattr(reports, "_clean", lambda: np.complex64(first + second)[None, None])
    view = reports.one_user(client, 0, bits=128, rank=1, snr_db=40)
    strong, weak = sorted(view["paths"], key=lambda path: -path["share"])[:2]
    assert [strong["azimuth"], weak["azimuth"]] == pytest.approx([30, -14.5], abs=1.5)
    assert weak["delay_us"] - strong["delay_us"] == pytest.approx(0.3, abs=0.02)
    for picture in view["pictures"].values():
        assert (np.mean(picture, axis=0).argmax() + 0.5) / 32 - 1 == pytest.approx(0.5, abs=0.05)


def test_bad_requests(url):
    for path, status, cause in (
        ("campus/users/-1", 404, "numbered"),
        ("campus/users/1?snr_db=nan", 422, "snr_db"),
        ("campus/map?bits=3", 422, "offers"),
        ("reports/users/64", 404, "numbered"),
        ("reports/users/0?bits=3", 422, "paths takes"),
        ("reports/curves?rank=5", 422, "rank"),
    ):
        assert_error(httpx.get(f"{url}/api/{path}", timeout=120), status, cause)
    urls = "--ue-url", url, "--gnb-url", url
    assert "cannot change the services" in refused("dashboard", "--model", "paper", *urls)
