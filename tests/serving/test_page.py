"""The page, in headless Chromium."""

import shutil

import polars as pl
import pytest

import driftrec as dr
from benchmarks.serving_process import Server

browsers = pytest.importorskip("playwright.sync_api")
pytestmark = pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium")

USER = '<img src=x onerror="window.ran=1">&user=u02#'
ITEM = "</li><script>window.ran=1</script>"
LABEL = "<b onmouseover='window.ran=1'>bold</b>"
TOKEN = "a-token-for-the-tests"


def test_an_event_changes_the_list_and_markup_stays_text(log, state, tmp_path):
    events = log.to_frame().with_columns(pl.col("user").replace({"u01": USER}))
    favourite = events.filter(user=USER)["item"].mode().min()
    events = events.with_columns(pl.col("item").replace({favourite: ITEM}))
    dr.Drift().fit(events, items=[{"item": ITEM, "title": LABEL}]).save(tmp_path / "model")
    events.write_parquet(tmp_path / "log.parquet")
    (tmp_path / "token").write_text(f"{TOKEN}\n")
    options = ("--events", tmp_path / "log.parquet", "--token-file", tmp_path / "token")
    expect, trouble, asked = browsers.expect, [], []
    expect.set_options(timeout=60_000)
    with (
        Server.of(tmp_path / "model", state, *options) as server,
        browsers.sync_playwright() as tool,
    ):
        page = tool.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.on("pageerror", lambda error: trouble.append(error))
        page.on("request", lambda request: asked.append(request.url))
        page.goto(server.url)
        page.fill("#token", TOKEN)
        page.press("#token", "Enter")
        expect(page.locator("#list > li")).to_have_count(10)

        page.fill("#user", USER)
        page.press("#user", "Enter")
        expect(page.locator("#list-title")).to_have_text(f"The list for {USER}")
        expect(page.locator("#history")).to_contain_text(LABEL)
        expect(page.locator("#summary")).to_contain_text("This user has had")
        expect(page.locator("#list")).to_contain_text("had it")

        scores = page.locator("#list .score")
        before = scores.all_inner_texts()
        page.fill("#item", ITEM)
        page.press("#item", "Enter")
        expect(page.locator("#receipt")).to_contain_text(f"{USER} had {ITEM}")
        expect(page.locator("#list > li", has_text=ITEM)).to_contain_text("just now")
        assert scores.all_inner_texts() != before
        expect(page.locator("#status")).to_contain_text("events accepted1")

        page.fill("#rating", "500")
        page.press("#rating", "Enter")
        expect(page.locator("#error")).to_contain_text("ratings run from 1 to 5")

        assert page.locator("body img, body script, body b").count() == 0
        assert page.evaluate("window.ran") is None
    assert not trouble
    assert all(url.startswith(f"{server.url}/") for url in asked)
