"""An HTML page, as a browser would parse it."""

import re
from html.parser import HTMLParser


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.attributes, self.text = set(), [], ""
        self.source = path.read_text()
        self.feed(self.source)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes += attributes

    def handle_data(self, data):
        self.text += data

    def assert_self_contained(self):
        assert not self.tags & {"script", "iframe", "object", "embed", "img", "base", "form"}
        for name, value in self.attributes:
            assert not name.startswith("on")
            if name in ("src", "srcset", "href", "xlink:href"):
                assert value.startswith(("#", "data:"))
        assert not re.search(r"@import|url\(\s*['\"]?(?!#|data:)\w", self.source)
