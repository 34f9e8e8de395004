"""Takes docs/images/service.png: the page on a simulated log, just after an event.

python -m benchmarks.serving_screenshot
"""

import shutil
import tempfile
from pathlib import Path

import polars as pl
from playwright.sync_api import expect, sync_playwright

import driftrec as dr
from benchmarks.serving_process import Server

PICTURE = Path(__file__).parents[1] / "docs" / "images" / "service.png"
GENRES = ["Jazz", "Folk", "Soul", "Opera", "Blues", "Techno", "Reggae", "Punk", "Salsa", "Swing"]


def take(folder: Path) -> None:
    log = dr.simulate(40_000, ratings=False)
    topic = pl.col("title").str.extract(r"(\d+)").cast(int) % len(GENRES)
    genre = topic.replace_strict(dict(enumerate(GENRES)))
    title = pl.format("{} {}", genre, pl.int_range(1, pl.len() + 1).over(genre))
    items = log.item_attributes.table.select(item=pl.first(), title=title)
    dr.Drift().fit(log, items=items).save(folder / "model")
    log.to_frame().write_parquet(folder / "log.parquet")
    options = ("--events", folder / "log.parquet")
    with (
        Server.of(folder / "model", folder / "state", *options) as server,
        sync_playwright() as tool,
    ):
        user = server.client.get("/v1/users?k=30").json()["users"][-1]["user"]
        further = server.client.get("/v1/recommendations", params={"user": user, "k": 11}).json()
        browser = tool.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1360, "height": 800}, device_scale_factor=1.5)
        expect.set_options(timeout=120_000)
        page.goto(server.url)
        expect(page.locator("#list > li")).to_have_count(10)
        page.fill("#user", user)
        page.press("#user", "Enter")
        expect(page.locator("#list-title")).to_contain_text(user)
        page.fill("#item", further["items"][-1]["item"])
        page.click("#send button")
        expect(page.locator("#receipt")).to_contain_text("on disk")
        page.screenshot(path=PICTURE, full_page=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        take(Path(scratch))
