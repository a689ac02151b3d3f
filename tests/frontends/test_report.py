import re
from base64 import b64decode
from html.parser import HTMLParser
from xml.etree import ElementTree

import matplotlib
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import bayesmix as bm
from bayesmix.support.wording import to_precision
from tests.frontends.examples import HOSTILE, example, fit_of, gaussian
from tests.posterior.synthetic import blobs


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.text = set(), [], ""
        self.feed(path.read_text(encoding="utf-8"))
        sources = [link.partition("base64,")[2] for link in self.links if "base64," in link]
        self.pictures = [ElementTree.fromstring(b64decode(source)) for source in sources]

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def test_a_report_is_complete_self_contained_and_leaves_settings_alone(tmp_path):
    with matplotlib.rc_context({"text.usetex": True, "font.size": 30}):
        before = dict(matplotlib.rcParams.copy())
        page = Page(bm.report(example("finite"), tmp_path / "report.html"))
        assert dict(matplotlib.rcParams.copy()) == before
    assert all(link.startswith("data:") for link in page.links)
    assert not re.search(r"https?:|url\(|@import", page.text)
    assert re.search(r"Findings\s+This run shows 3 clusters, .* too few draws", page.text)
    assert re.search(r"random seed\s+0\s", page.text)
    for words in ("R-hat", "Dirichlet(concentration / n_components)", f"bayesmix {bm.__version__}"):
        assert words in page.text
    assert len(page.pictures) == 9


def test_names_stay_text_and_unused_cells_stay_out(tmp_path):
    data, labels = blobs(r=4)
    data = data.set_axis([*HOSTILE, "bell\a"], axis=1).assign(**{"<img>": "secret"})
    data.index = [f"secret {row}" for row in data.index]
    page = Page(bm.report(fit_of(data, labels), tmp_path / "report.html", title="<b>&"))
    assert not page.tags & {"script", "b"}
    assert all(name in page.text for name in [*HOSTILE, "<img>", "<b>&"])
    drawn = {text for picture in page.pictures for text in picture.itertext()}
    assert drawn >= set(HOSTILE)
    assert "secret" not in page.text + "".join(drawn)


def test_a_report_on_a_comparison(tmp_path):
    fits = {"<script>": example("plain"), "$x^$": example("tied"), "em": example("selection")}
    comparison = bm.compare(fits)
    page = Page(bm.report(comparison, tmp_path / "report.html"))
    assert "script" not in page.tags
    assert all(sentence in page.text for sentence in comparison.findings)
    assert all(f"Fit: {name}" in page.text for name in fits)
    assert re.search(r"random seed\s+0\s", page.text.partition("Fit: em")[2])


@pytest.mark.parametrize(
    ("kind", "words"),
    [
        ("unidentified", "not identified"),
        ("em", "EM was asked for 3 clusters"),
        *(
            pytest.param(*case, marks=pytest.mark.slow)
            for case in [
                ("selection", "The best of 20 EM fits has 3 clusters"),
                ("mixed", "Missing cells"),
                ("categorical", "kind=<script>"),
                ("counts", "rate"),
                ("weighted", "450 rows"),
                ("nested", "10 subcomponents"),
            ]
        ),
    ],
)
def test_every_kind_of_result_has_a_report(kind, words, tmp_path):
    assert words in Page(bm.report(example(kind), tmp_path / "report.html")).text


def test_one_cluster_of_one_variable(tmp_path):
    assert "form 1 cluster (" in Page(bm.report(gaussian(1, 1), tmp_path / "report.html")).text


def test_a_failure_leaves_the_old_report(tmp_path):
    path = tmp_path / "report.html"
    path.write_text("old")
    with pytest.raises(TypeError, match=r"bm\.fit"):
        bm.report("not a fit", path)
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [(path.name, "old")]


@settings(max_examples=200, deadline=None, derandomize=True, database=None)
@given(st.floats(-1e9, 1e9), st.floats(1e-12, 1e12))
def test_rounding_keeps_the_digits_that_matter(ratio, scale):
    assert abs(float(to_precision(ratio * scale, scale)) - ratio * scale) <= 0.051 * scale
