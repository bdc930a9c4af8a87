"""The page in a real browser. DASHBOARD_URL points the first tests at a running one."""

import os
import re

import httpx
import pytest
from playwright.sync_api import expect, sync_playwright

from semcsi_console.local import child
from support import assert_error, program

expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def url(request):
    if given := os.environ.get("DASHBOARD_URL"):
        yield given
        return
    ue, gnb = request.getfixturevalue("urls")
    with child("dashboard", "--ue-url", ue, "--gnb-url", gnb) as dashboard:
        yield dashboard.url


@pytest.fixture
def page():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program("chromium"))
        tab, faults, hosts = browser.new_page(), [], set()
        tab.on("pageerror", lambda error: faults.append(error))
        tab.on("request", lambda request: hosts.add(httpx.URL(request.url).host))
        yield tab
        browser.close()
    assert not faults
    assert hosts <= {"127.0.0.1", "localhost"}


def figure(page, row):
    """The model's figure for the whole map, once it is up to date."""
    expect(page.locator("body")).not_to_have_class(re.compile("pending"))
    cell = page.locator(f"#{row} td").first
    expect(cell).to_have_text(re.compile(r"\d"))
    return float(cell.inner_text().rstrip("%"))


def test_clicking_a_user_and_lowering_the_snr_change_the_figures(page, url):
    page.goto(url)
    top1, sgcs, user = figure(page, "top1"), figure(page, "sgcs"), page.inner_text("#user-name")
    assert top1 > 97
    assert sgcs > 0.9
    picture = page.evaluate("noisy.toDataURL()")
    page.click("#map", position={"x": 40, "y": 40})
    expect(page.locator("#user-name")).not_to_have_text(user)
    assert page.evaluate("noisy.toDataURL()") != picture
    expect(page.locator("#message meter")).to_have_count(8)

    page.get_by_label("SNR").fill("-15")
    assert figure(page, "top1") < top1 - 5
    assert figure(page, "sgcs") < sgcs
    page.get_by_text("32 bits").click()
    expect(page.locator("#message .bits i")).to_have_count(32)
    page.get_by_role("button", name="load test").click()
    expect(page.locator("#load-result")).to_contain_text(re.compile("1500 reports.* 0 failed"))


def test_keyboard_and_walking_on_a_phone(page, url):
    page.set_viewport_size({"width": 360, "height": 740})
    page.goto(url)
    figure(page, "top1")
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    user = page.inner_text("#user-name")
    page.locator("#map").press("ArrowLeft")
    expect(page.locator("#user-name")).not_to_have_text(user)
    page.locator("#walk").press("Enter")
    expect(page.locator("#running-title")).to_have_text(re.compile(r"[6-9] reports"))


def test_a_service_that_goes_and_comes_back_with_another_bundle(page):
    with (
        child("serve", "ue") as ue,
        child("serve", "gnb") as gnb,
        child("dashboard", "--ue-url", ue.url, "--gnb-url", gnb.url) as dashboard,
    ):
        page.goto(dashboard.url)
        figure(page, "top1")
        gnb.process.terminate()
        expect(page.get_by_role("alert")).to_contain_text("The gNB service is not answering")
        ue.process.terminate()
        ue.process.wait()
        ports = [str(httpx.URL(service.url).port) for service in (ue, gnb)]
        with (
            child("serve", "ue", "--model", "paper", "--port", ports[0]),
            child("serve", "gnb", "--model", "paper", "--port", ports[1]),
        ):
            expect(page.locator("#site-note")).to_be_visible()
            expect(page.locator("#trouble")).to_be_hidden()
            assert figure(page, "sgcs") < 0.8


def test_bad_requests(url):
    assert_error(httpx.get(f"{url}/api/users/-1"), 404, "numbered")
    assert_error(httpx.get(f"{url}/api/users/1?snr_db=nan"), 422, "snr_db")
    assert_error(httpx.get(f"{url}/api/campus?bits=3"), 422, "offers")
