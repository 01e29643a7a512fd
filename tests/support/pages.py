"""Reading the pages that yieldcast writes, and giving simulated fields other names."""

import json
from html.parser import HTMLParser

HOSTILE_NAMES = ("<script>alert(1)</script>", "=1+1", "../x")


class Page(HTMLParser):
    """A page's visible `text`, its `tags` with their attributes, and its table `rows`."""

    def __init__(self, html):
        super().__init__()
        self.tags, self.rows, self._words, self._hidden, self._in_cell = [], [], [], False, False
        self.feed(html)
        self.text = " ".join(" ".join(self._words).split())
        self.rows = [[" ".join(cell.split()) for cell in row] for row in self.rows]

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))
        self._hidden = tag in ("style", "script")
        if tag == "tr":
            self.rows.append([])
        if tag in ("td", "th"):
            self.rows[-1].append("")
            self._in_cell = True

    def handle_endtag(self, tag):
        self._hidden = False
        self._in_cell &= tag not in ("td", "th")

    def handle_data(self, data):
        if not self._hidden:
            self._words.append(data)
            if self._in_cell:
                self.rows[-1][-1] += f" {data}"

    def all(self, tag):
        return [attrs for name, attrs in self.tags if name == tag]

    def row(self, start):
        """The first table row whose first cell starts so."""
        return next(row for row in self.rows if row and row[0].startswith(start))


def rename_fields(folder, names):
    """Give the first fields of a simulated project these names."""
    path = folder / "fields.geojson"
    shapes = json.loads(path.read_text(encoding="utf-8"))
    old = list(dict.fromkeys(shape["properties"]["field"] for shape in shapes["features"]))
    new = dict(zip(old, names, strict=False))
    for facts in (shape["properties"] for shape in shapes["features"]):
        facts["field"] = new.get(facts["field"], facts["field"])
    path.write_text(json.dumps(shapes), encoding="utf-8")
