from support.visiting import browser, tabs, visit  # noqa: F401
