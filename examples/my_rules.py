"""Rules of your own. A true result drops the line or the page, and the name is the reason."""


def call_to_action(line):
    return line.lower().startswith(("click here", "subscribe to", "sign up for", "follow us on"))


def tag_page(page):
    return "/tag/" in page.url and len(page.text) < 2000
