"""Makes the README's picture from the HTML report of seam.yaml. It needs the `dev` extra and Chromium."""

import io
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from PIL import Image
from playwright.sync_api import sync_playwright

HERE = Path(__file__).parent

with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
    report = Path(folder, "report.html")
    command = [sys.executable, "-m", "cubebuild", "verify", "seam.yaml", "-t", "sim", "--html", report]
    assert subprocess.run(command, cwd=HERE).returncode == 1
    browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
    page = browser.new_page(viewport={"width": 1000, "height": 1200})
    page.goto(report.as_uri())
    picture = Image.open(io.BytesIO(page.locator("section.failure details").first.screenshot()))
    picture.convert("RGB").quantize(64, Image.Quantize.FASTOCTREE).save(HERE / "report.png", optimize=True)
