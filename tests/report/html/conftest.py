import pytest

from support.browser import CHROMIUM, chromium


@pytest.fixture(scope="module")
def browser():
    if CHROMIUM is None:
        pytest.skip("no `chromium` on PATH")
    with chromium() as launched:
        yield launched


@pytest.fixture
def visit(browser, tmp_path):
    """Open a page from a file. Any console message, error or other request fails the test."""
    contexts, trouble = [], []

    def only_the_file(route):
        if (
            route.request.url.startswith(tmp_path.as_uri())
            and route.request.is_navigation_request()
        ):
            route.continue_()
        else:
            trouble.append(route.request.url)
            route.abort()

    def opened(text, fragment="", **options):
        path = tmp_path / f"page-{len(contexts)}.html"
        path.write_text(text, encoding="utf-8")
        contexts.append(browser.new_context(**options))
        contexts[-1].route("**/*", only_the_file)
        page = contexts[-1].new_page()
        page.on("console", lambda message: trouble.append(message.text))
        page.on("pageerror", trouble.append)
        page.goto(path.as_uri() + fragment)
        return page

    yield opened
    for context in contexts:
        context.close()
    assert trouble == []
