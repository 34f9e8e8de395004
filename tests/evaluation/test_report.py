"""The report's page, as text and in headless Chromium, and the JSON of a result."""

import json
import re
import shutil
import subprocess
import sys
from base64 import b64decode
from xml.etree import ElementTree

import polars as pl
import pytest

import driftrec as dr
from driftrec.evaluation.report import page
from tests.conformance import logs
from tests.models.toy import Toy

USER = '<img src=x onerror="alert(1)">'
LABEL = "</td></style><script>alert(1)</script> $\\frac{ {{ 7 * 7 }} _漢"


@pytest.fixture(scope="module")
def result():
    log = logs.shop().with_columns(user=USER + pl.col("user"))
    return dr.evaluate(log, {LABEL: Toy(), "crowd": Toy(own=0)}, sparsity=[0.5], cold=6)


@pytest.fixture(scope="module")
def report(result, tmp_path_factory):
    path = tmp_path_factory.mktemp("report") / "page.html"
    result.write_report(path)
    return path


def charts(html):
    found = re.findall(r'<img src="data:image/svg\+xml;base64,([^"]+)" alt="Chart: ([^"]+)"', html)
    return {title: b64decode(svg) for svg, title in found}


def test_it_has_every_chart_and_needs_no_other_file(report):
    html = report.read_text("utf-8")
    drawn = charts(html)
    wanted = {"nDCG by K", "Through time", "By sparsity", "Quality against fit time"}
    assert wanted | {"How fast users drift", "How fast the crowd drifts"} <= set(drawn)
    assert all(ElementTree.fromstring(svg).tag.endswith("svg") for svg in drawn.values())
    assert all(link.startswith("data:") for link in re.findall(r'(?:src|href)="([^"]*)', html))
    assert "<script" not in html
    assert "<img src=x" not in html


def test_in_a_browser_it_opens_with_the_verdict_and_markup_stays_text(result, report):
    browsers = pytest.importorskip("playwright.sync_api")
    if not shutil.which("chromium"):
        pytest.skip("needs chromium")
    trouble = []
    with browsers.sync_playwright() as tool:
        browser = tool.chromium.launch(executable_path=shutil.which("chromium"))
        tab = browser.new_page(viewport={"width": 380, "height": 800})
        for event in ("pageerror", "console", "dialog", "requestfailed"):
            tab.on(event, lambda what: trouble.append(what))
        tab.goto(report.as_uri())
        assert tab.inner_text("body").startswith(result.verdict)
        best = result["summary"].row(0, named=True)
        shown = tab.locator("tbody tr").first.inner_text()
        assert LABEL in shown
        assert all(f"{best[column]:.4f}" in shown for column in ("ndcg@10", "low", "high"))
        assert USER in tab.locator("details", has_text="slowest to drift").text_content()
        assert tab.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
        assert tab.evaluate("document.documentElement.scrollWidth") == 380
    assert not trouble


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("protocol", ["rolling", "periods", "ordered"])
def test_one_user_one_model_and_period_numbers_still_make_a_page(protocol):
    log = pl.DataFrame({"user": "a", "item": list("vwxyzu"), "time": range(6), "rating": 5})
    result = dr.evaluate(log, "item-mean", protocol)
    html = page(result)
    assert result.verdict in html
    assert "since too few users come back to an item" in html
    assert not re.search(r"\b(nan|None)\b", re.sub(r"base64,\S+", "", html))


def test_a_report_of_ratings():
    drawn = charts(page(dr.evaluate(logs.rated(logs.shop()), protocol="stream")))
    assert {"nDCG by K", "Through time", "By sparsity of the user", "Calibration"} <= set(drawn)


def test_json_holds_every_table(result):
    document = json.loads(result.to_json())
    assert document["verdict"] == result.verdict
    assert {name: len(rows) for name, rows in document["tables"].items()} == {
        name: len(table) for name, table in result.tables.items()
    }
    assert document["tables"]["summary"] == result["summary"].to_dicts()


def test_its_libraries_load_only_for_a_report():
    code = (
        "import sys, driftrec.cli, driftrec.evaluation.periods, driftrec.evaluation.papers;"
        "sys.exit(bool({'matplotlib', 'jinja2'} & set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
