"""Make docs/screenshot.webp again, from the footage of tools/demo.py.

python tools/screenshot.py
"""

import io
from pathlib import Path
from urllib.parse import urlencode

from browsing import chromium, served
from demo import DEMO, sample_footage
from PIL import Image
from playwright.sync_api import expect

import shotseek

OUTPUT = Path(__file__).parents[1] / "docs/screenshot.webp"
QUERY = "a bicycle leaning on a wall"


def main() -> None:
    library = shotseek.Library(DEMO / "sample.shotseek")
    library.index(sample_footage())
    expect.set_options(timeout=60_000)
    with served(library.folder) as (address, _), chromium() as browser:
        page = browser.new_page(viewport={"width": 1340, "height": 756}, device_scale_factor=1.25)
        page.goto(f"{address}?{urlencode({'q': QUERY})}")
        page.locator(".card [data-action=basket]").nth(1).click()
        page.locator(".card .picture").first.click()
        expect(page.locator("#curve[d]")).to_be_visible()
        page.wait_for_timeout(800)
        page.locator("#play").click()
        page.locator("#player dd:last-child .faint").evaluate(  # the file's place on this machine
            "(path, folder) => path.textContent = path.textContent.replace(folder, '~')", str(Path.cwd())
        )
        page.locator(".card").nth(2).hover()
        page.wait_for_timeout(1000)
        Image.open(io.BytesIO(page.screenshot())).convert("RGB").save(OUTPUT, quality=82, method=6)


if __name__ == "__main__":
    main()
