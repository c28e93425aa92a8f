"""Fixtures that open pages in Chromium, and what every page must satisfy there."""

import itertools

import pytest
from playwright.sync_api import expect

from support.browser import CHROMIUM, chromium

expect.set_options(timeout=30_000)

PHONE = {"viewport": {"width": 360, "height": 700}}
_numbers = itertools.count()


@pytest.fixture(scope="module")
def browser():
    """One for each module, since Playwright keeps an event loop running while it is open."""
    if CHROMIUM is None:
        pytest.skip("no `chromium` on PATH")
    with chromium() as launched:
        yield launched


class Tabs:
    """A tab for each set of options, which tests share. It may load nothing but local pages."""

    def __init__(self, browser):
        self._browser, self._tabs, self.trouble = browser, {}, []

    def get(self, **options):
        if (key := repr(options)) not in self._tabs:
            context = self._browser.new_context(**options)
            context.route("**/*", self._only_the_file)
            tab = self._tabs[key] = context.new_page()
            tab.on("console", lambda message: self.trouble.append(message.text))
            tab.on("pageerror", lambda error: self.trouble.append(error))
        return self._tabs[key]

    def _only_the_file(self, route):
        if route.request.url.startswith("file:") and route.request.is_navigation_request():
            route.continue_()
        else:
            self.trouble.append(route.request.url)
            route.abort()


@pytest.fixture(scope="module")
def tabs(browser):
    return Tabs(browser)


@pytest.fixture
def visit(tabs, tmp_path):
    """Open a page from a file. Any console message, error or other request fails the test."""

    def opened(text, fragment="", **options):
        path = tmp_path / f"page-{next(_numbers)}.html"
        path.write_text(text, encoding="utf-8")
        tab = tabs.get(**options)
        tab.emulate_media(media="screen")
        tab.goto(path.as_uri() + fragment)
        return tab

    tabs.trouble.clear()
    yield opened
    assert tabs.trouble == []


def listed(page):
    """The names in the grid."""
    return page.locator(".case .name strong")


def headings(page):
    """Those of the open trial, and of the one beside it."""
    return page.locator("dialog[open] h3")


def section(page, title):
    return page.locator("section", has=page.get_by_role("heading", name=title))


def assert_reads_well_on_a_phone(visit, text):
    """With every fold open, nothing spills and nothing sends the reader to the JSON."""
    page = visit(text, **PHONE)
    page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    words = page.locator("main").inner_text()
    assert not [slip for slip in ("--json", "undefined", "NaN", "[object") if slip in words]
