"""The page of `dump --html`, as a browser shows it."""

import json
import re

from selenium.webdriver import ActionChains
from selenium.webdriver.common.by import By

from support import await_condition
from viewers import export


class Page:
    def __init__(self, browser):
        self.browser = browser

    def open(self, trace, options=""):
        self.browser.get("about:blank")
        self.browser.get_log("performance")
        self.file, _ = export(trace, f"--html {options}", "page.html")
        self.browser.get(self.file.as_uri())

    def find(self, selector):
        return self.browser.find_element(By.CSS_SELECTOR, selector)

    def each(self, selector, expression):
        script = f"return [...document.querySelectorAll(arguments[0])].map((it) => {expression})"
        return self.browser.execute_script(script, selector)

    def text(self, selector):
        return "\n".join(self.each(selector, "it.innerText"))

    def point_at(self, selector):
        """In the middle of the window, where the header cannot cover it."""
        self.each(selector, "it.scrollIntoView({block: 'center'})")
        return ActionChains(self.browser, duration=0).move_to_element(self.find(selector))

    def click(self, selector):
        self.point_at(selector).click().perform()

    def rows(self, section):
        cells = "[...it.cells].map((cell) => (cell.querySelector('.name') ?? cell).textContent)"
        return self.each(f"{section} tbody tr", cells)

    def frames(self):
        """The width of each as a share of the graph's, once all are drawn."""
        done = "it.querySelector('rect').getAttribute('width') === it.getAttribute('width')"
        await_condition(lambda: all(self.each("#flame g", done)), "the flame graph")
        share = "it.getAttribute('width') / it.parentNode.getAttribute('width')"
        rows = self.each("#flame g", f"[it.getAttribute('name'), {share}]")
        return {name: round(width, 9) for name, width in rows}

    def time_in_view(self):
        return self.find("canvas").get_attribute("aria-label")

    def assert_quiet(self):
        assert self.browser.get_log("browser") == []
        events = (json.loads(e["message"])["message"] for e in self.browser.get_log("performance"))
        requests = {
            event["params"]["request"]["url"]
            for event in events
            if event["method"] == "Network.requestWillBeSent"
        }
        assert requests - {"data:,"} == {self.file.as_uri()}


def with_objects(part):
    """As the page does, turns a table that names its fields once into a list of objects."""
    if "fields" not in part:
        return part
    return [dict(zip(part["fields"], row, strict=False)) for row in part["cells"]]


def data_of(file):
    text = re.search(r'application/json">(.*?)</script>', file.read_text(), re.S)[1]
    return json.loads(text, object_hook=with_objects)
