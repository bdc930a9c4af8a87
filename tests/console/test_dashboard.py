"""The pages in real browsers. DASHBOARD_URL points the tests that take `url` at a running one."""

import os
import re
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import product
from pathlib import Path

import httpx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from playwright.sync_api import expect, sync_playwright

import semcsi
from semcsi_console.dashboard import reports
from semcsi_console.dashboard.headline import Point, headline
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
    if running := os.environ.get("DASHBOARD_URL"):
        yield running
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


def box(page, selector):
    return page.eval_on_selector(selector, "e => (({x, width}) => ({x, width}))(e.getBBox())")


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

    assert page.inner_text("h1").endswith("in 8 floats")
    assert "8 floats (256 bits)" in page.inner_text("#message-text")
    assert page.locator("#beam-legend").is_hidden()  # these scores are powers

    # The bars and the deadline share one scale, however long the hops took.
    frame, deadline = (box(page, f"#timeline .{name}") for name in ("frame", "deadline"))
    for hop in ("ue", "gnb"):
        bar = box(page, f"#timeline .{hop}")
        drawn_ms = 2.46 * bar["width"] / (deadline["x"] - frame["x"])
        assert [drawn_ms] == pytest.approx(numbers(page, f"#{hop}-ms"), abs=0.02)
        assert bar["width"] <= frame["width"]


def test_only_the_phone_is_held_to_its_deadline(page, url):
    answer = httpx.get(f"{url}/api/campus/users/0", timeout=120).json()
    page.route("**/users/*", lambda route: route.fulfill(json=answer))
    for ue, gnb, verdict in ((2.0, 3.0, "inside"), (2.5, 0.1, "past")):
        answer["latency_ms"] = {"ue": ue, "gnb": gnb}
        page.goto(url)
        expect(page.locator("#ue-time")).to_contain_text(f"{verdict} the 2.46")


@pytest.mark.parametrize("user", [29, 783])
def test_a_path_before_the_main_one_is_drawn_where_it_is(url, user):
    view = httpx.get(f"{url}/api/campus/users/{user}?bits=128", timeout=120).json()
    true, rebuilt = (np.max(view["pictures"][name], axis=1) for name in ("true", "rebuilt"))
    strong = np.flatnonzero(true > -6)
    assert np.ptp(strong) > 10  # an early path, and a later one that is stronger
    assert np.flatnonzero(rebuilt > -6)[[0, -1]] == pytest.approx(strong[[0, -1]], abs=2)


def test_the_page_says_why_more_bits_can_score_less(page, url):
    visit(page, f"{url}/?snr_db=-15&bits=64")
    fewer = numbers(page, "#sgcs .map")[0]
    page.get_by_text("128 bits").click()
    settle(page)
    assert page.inner_text("h1").endswith("in 128 bits")
    assert numbers(page, "#sgcs .map")[0] < fewer
    assert "only noise, so they can score below fewer bits" in page.inner_text("#size-note")
    page.fill("#snr", "10")
    assert page.inner_text("#size-note") == ""


def shown_settings(page):
    settle(page)
    return page.evaluate(
        """() => [...document.querySelectorAll("output, :checked + span, #user-name, #headline")]
            .map(element => element.textContent)"""
    )


@pytest.mark.parametrize(
    ("view", "changes"),
    [
        ("", [("#snr", "-15"), "16 bits", "SGCS", ("#map", "ArrowDown")]),
        ("reports.html", [("#user", "5"), ("#bits", "8"), "four users at once", "the channel"]),
    ],
)
@in_both_browsers
def test_reload_and_back_keep_the_settings(page, url, view, changes):
    page.goto(f"{url}/{view}?user=9999x&bits=7&snr_db=&rank=9")  # none of which is taken
    states = [shown_settings(page)]
    assert "10\u00a0dB" in states[0]
    for change in changes:
        if isinstance(change, str):
            page.locator("fieldset").get_by_text(change, exact=True).click()
        else:
            (page.press if change[0] == "#map" else page.fill)(*change)
        states.append(shown_settings(page))
        assert states[-1] != states[-2]
    page.reload()
    expect(page.locator("#snr-text")).not_to_be_empty()
    assert shown_settings(page) == states.pop()
    while states:
        page.evaluate("new Promise(done => { onpopstate = () => done(); history.back(); })")
        assert shown_settings(page) == states.pop()


def test_the_services_docs_are_linked(page, url):
    for view in ("", "reports.html"):
        page.goto(f"{url}/{view}")
        for role, route in (("UE", "/v1/encode"), ("gNB", "/v1/beam")):
            link = page.get_by_role("link", name=f"{role}'s API").evaluate("a => a.href")
            docs = httpx.get(link, follow_redirects=True, timeout=120)
            assert "swagger" in docs.text
            assert route in httpx.get(docs.url.join("openapi.json"), timeout=120).json()["paths"]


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
@pytest.mark.parametrize("view", ["", "reports.html?objective=channel&bits=1024"])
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
        if width == 320:
            sliders = page.locator("[type=range]").all()
            assert min(slider.bounding_box()["height"] for slider in sliders) >= 44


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
        assert page.inner_text("#walk") == "Stop"
        page.press("#walk", "Enter")
        settle(page)
        assert page.inner_text("#walk") == "Walk"
        assert page.url.endswith(f"?user={numbers(page, '#user-name')[0]:.0f}")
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
        re.compile(
            "with the default model, 8 floats and 10.dB: 1,500 reports.*"
            "The UE answered .* its deadline. With the gNB, .*none failed"
        )
    )


def test_outages_and_two_models_are_named_in_steady_words(page, urls):
    behind, alert = None, page.get_by_role("alert")
    with (
        balancer(lambda: behind) as gnb,
        child(
            "dashboard", "--ue-url", urls[0], "--gnb-url", gnb, "--gnb-public-url", urls[1]
        ) as dashboard,
    ):
        assert httpx.get(f"{dashboard.url}/docs/gnb").headers["location"] == f"{urls[1]}/docs"
        page.goto(f"{dashboard.url}/reports.html?user=40&bits=384")
        expect(alert).to_contain_text("The gNB service is not answering.")
        assert numbers(page, "output") == [10, 384, 40]
        assert [page.get_attribute(name, "max") for name in ("#user", "#bits")] == ["63", "8"]

        page.goto(f"{dashboard.url}/?bits=32")
        expect(alert).to_contain_text("The gNB service is not answering.")
        assert page.locator("#map [data-user]").count() == 1500
        assert page.inner_text("header p").endswith("live from the two services.")
        assert "+" not in page.inner_text("#speed")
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
        assert page.inner_text("#size") == "32 bits"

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

        # Its beams' scores are no powers, and most of its users lie beyond the usual scales.
        assert page.text_content("#beam-legend .label") == "relative chance of being best"
        for measure in ("SGCS", "Gain loss"):
            page.locator("#measure").get_by_text(measure).click()
            assert page.locator("#map [fill='rgb(68,1,84)']").count() < 150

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
        for index, bits in enumerate(reports.BUDGETS["rate"]):
            page.fill("#bits", str(index))
            stated = curves[served]["headlines"][index]
            assert page.inner_text("#headline") == stated["text"]
            assert_true_and_fair(stated, bits, curves[served]["schemes"])
            marked = sorted([bits, round(stated["theirs"]["bits"])])
            assert numbers(page, "#curves .size") == marked
            ring = place(page, "#curves", ".selected")
            assert ring == place(page, "#curves", f":nth-child({index + 1} of .dot.paths)")

    page.fill("#user", "5")
    settle(page)
    assert page.inner_text("#message-text").startswith("User 5 ")
    assert page.locator("#message .bits i").count() == 384
    assert page.locator("#paths .bubble").count() == numbers(page, "#paths-text")[0] > 3
    sent, exact = numbers(page, "#result-text")[-2:]
    assert 0.9 * exact < sent < exact

    page.get_by_text("the channel", exact=True).click()
    settle(page)
    assert_plots_have_ticks_and_units(page, 5)
    assert (page.inner_text("#bits-text"), page.inner_text("#exact-name")) == ("384", "True")
    assert brightest(page, "#sent")[0] == pytest.approx(brightest(page, "#exact")[0], abs=0.06)
    noisy, true = reports._estimates([5], 10), reports._clean()[5]
    config = reports.CONFIG.replace(objective="channel", bits=384, rank=2)
    rebuilt = semcsi.csi(semcsi.report(noisy, config, estimate_noise=0.1))[0]
    nmse_db = 20 * np.log10(np.linalg.norm(rebuilt - true) / np.linalg.norm(true))
    assert page.inner_text("#result-text").startswith("Plain NMSE")
    assert numbers(page, "#result-text")[0] == pytest.approx(nmse_db, abs=0.3)

    page.set_viewport_size({"width": 360, "height": 640})
    page.eval_on_selector("#chooser", "card => card.scrollIntoView()")
    expect(page.locator("#message")).to_be_in_viewport(ratio=0.99)


def test_work_shows_and_so_does_a_win_of_the_standard(page, url):
    """eType II's smallest report is its best here, so its curve is flat."""
    rates = {"paths": [2.0, 2.2, 2.1], "etype2": [2.5, 2.4], "type1": [1.9]}
    sizes = {"paths": [24, 32, 128], "etype2": [114, 573], "type1": [22]}
    schemes = {
        name: [(bits, {"one": rate}) for bits, rate in zip(sizes[name], own, strict=True)]
        for name, own in rates.items()
    }
    curves = {"one": reports._comparison(schemes, "one") | {"exact": 2.6}}
    visit(page, f"{url}/reports.html?bits=24")
    held = []
    page.route("**/curves?*", lambda route: held.append(route))
    with page.expect_request("**/curves?*"):
        page.fill("#snr", "-10")
    expect(page.get_by_role("progressbar")).to_be_visible()
    assert page.inner_text("#headline").startswith("Measuring")
    held[0].fulfill(json=curves)
    settle(page)
    expect(page.get_by_role("progressbar")).to_be_hidden()
    assert page.inner_text("#headline").startswith("eType II wins")
    assert box(page, ".curve.etype2")["width"] > box(page, "#curves .frame")["width"] / 2
    assert page.locator(".beaten").count() == 2
    assert "A hollow dot is" in page.inner_text("#comparison")


def test_a_report_that_beats_the_eigenvectors_is_explained(page, url):
    """They are no bound, so the page may not call them ideal."""
    page.route("**/curves?*", lambda route: None)
    page.goto(f"{url}/reports.html?user=17&bits=384&rank=3&snr_db=30")
    expect(page.locator("#result-text")).to_contain_text("not always the highest rate")
    sent, exact = numbers(page, "#result-text")[-2:]
    assert sent > exact
    assert "ideal" not in page.inner_text("main").lower()


def assert_true_and_fair(stated, bits, schemes):
    """Holds a headline's words against the points, with nothing of the code that wrote it."""
    text, ours, theirs = stated["text"], stated["ours"], stated["theirs"]
    assert f" {bits} bits" in text
    assert (bits, ours["rate"]) in [(point["bits"], point["rate"]) for point in schemes["paths"]]
    rival = schemes["etype2" if "eType II" in text else "type1"]
    standard = schemes["etype2"] + schemes["type1"]
    as_good = [point for point in standard if 1.01 * point["rate"] >= ours["rate"]]
    better = [point for point in standard if point["rate"] > 1.01 * ours["rate"]]
    percent = [int(found) for found in re.findall(r"(\d+)%", text)]
    ratio = theirs["rate"] / ours["rate"]

    if any(point["bits"] <= bits for point in better):
        assert "wins" in text
    if "wins" in text or "is larger" in text:
        assert any(point.items() >= theirs.items() for point in rival if point in better)
        assert percent[0] == pytest.approx(100 * (ratio - 1), abs=0.51)
        assert (theirs["bits"] <= bits) == ("no more bits" in text)
        if "equal size" in text:
            no_larger = [point for point in schemes["paths"] if point["bits"] <= theirs["bits"]]
            assert all(point["rate"] < theirs["rate"] for point in no_larger)
    elif text.startswith("With"):
        assert not as_good
        assert theirs["rate"] == max(point["rate"] for point in standard)
        assert percent == [pytest.approx(100 * (1 / ratio - 1), abs=0.51)]
    else:
        assert f"needs {theirs['bits']:.0f} " in text
        assert 0.98 < ratio < 1.0101 or theirs["bits"] <= bits
        assert theirs["bits"] >= min(point["bits"] for point in rival)
        assert text.startswith("No saving") == (round(theirs["bits"]) <= bits)
        if percent:
            assert percent == [pytest.approx(100 * bits / theirs["bits"], abs=0.51)]
            # No setting that is as good, or nearly its scheme's best, is smaller than is claimed.
            top = max(point["rate"] for point in rival)
            flat = [point for point in rival if 1.01 * point["rate"] >= top]
            assert theirs["bits"] <= min(point["bits"] for point in as_good + flat) + 1e-6


def test_the_headline_is_true_and_fair_in_every_state_of_the_controls(monkeypatch):
    """With four users, which is quick, and gives rougher curves than the page's."""
    few = reports._clean()[:4]
    monkeypatch.setattr(reports, "_clean", lambda: few)
    monkeypatch.setattr(reports, "USERS", len(few))
    monkeypatch.setattr(reports, "GROUPINGS", 1)
    for objective, rank, snr_db in product(reports.BUDGETS, range(1, 5), range(-10, 31, 5)):
        for shown in reports.curves(semcsi, objective, rank, snr_db).values():
            for bits, stated in zip(reports.BUDGETS[objective], shown["headlines"], strict=True):
                assert_true_and_fair(stated, bits, shown["schemes"])


def any_curve(most):
    rates = st.fixed_dictionaries({"one": st.integers(950, 1050).map(lambda rate: rate / 100)})
    point = st.tuples(st.integers(16, 600), rates)
    return st.lists(point, min_size=1, max_size=most, unique_by=lambda point: point[0])


@given(paths=any_curve(9), etype2=any_curve(8), type1=any_curve(1))
def test_the_headline_is_true_and_fair_for_any_curves(paths, etype2, type1):
    shown = reports._comparison({"paths": paths, "etype2": etype2, "type1": type1}, "one")
    for (bits, _), stated in zip(paths, shown["headlines"], strict=True):
        assert_true_and_fair(stated, bits, shown["schemes"])


def test_a_flat_curve_is_not_charged_for_its_last_trace_of_rate():
    """As at rank 4 and −5 dB with four users, where the bare crossing would claim 8%."""
    etype2 = [Point(114, 5.44), Point(171, 5.52), Point(211, 5.35), Point(573, 5.55)]
    for rate in (5.55, 5.59):
        ours = Point(48, rate)
        assert headline(ours, [ours], {"eType II": etype2}).text.startswith("31% of the bits")


def test_the_noise_that_is_added_is_the_noise_that_is_stated():
    class Ue:
        def report(self, estimates, config, estimate_noise):
            return np.mean(np.abs(estimates - reports._clean()[:8]) ** 2) / estimate_noise

    for snr_db in (-10, 30):
        ratio = reports._report(Ue(), reports._estimates(range(8), snr_db), snr_db)
        assert ratio == pytest.approx(1, abs=0.03)


@pytest.mark.parametrize("objective", reports.BUDGETS)
def test_the_listed_paths_and_the_pictures_point_where_the_channel_does(
    client, monkeypatch, objective
):
    """Two plane waves: the stronger at 30° and 0.2 µs, the other at −14.5° and 0.3 µs later."""
    column, hertz = np.arange(32)[:, None] // 2 % 8, 180e3 * np.arange(52)
    first = np.exp(1j * np.pi * 0.5 * column - 2j * np.pi * 0.2e-6 * hertz)
    second = 0.6 * np.exp(-1j * np.pi * 0.25 * column - 2j * np.pi * 0.5e-6 * hertz)
    monkeypatch.setattr(reports, "_clean", lambda: np.complex64(first + second)[None, None])
    view = reports.one_user(client, 0, objective, bits=128, rank=1, snr_db=40)
    strong, weak = sorted(view["paths"], key=lambda path: -path["share"])[:2]
    assert [strong["azimuth"], weak["azimuth"]] == pytest.approx([30, -14.5], abs=1.5)
    assert weak["delay_us"] - strong["delay_us"] == pytest.approx(0.3, abs=0.02)
    assert strong["delay_us"] == pytest.approx(0.2 if objective == "channel" else 0, abs=0.02)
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
        ("reports/curves?objective=sgcs", 422, "objective"),
    ):
        assert_error(httpx.get(f"{url}/api/{path}", timeout=120), status, cause)
    urls = "--ue-url", url, "--gnb-url", url
    assert "cannot change the services" in refused("dashboard", "--model", "paper", *urls)
