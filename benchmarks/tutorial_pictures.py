"""Make the pictures of docs/tutorial.md again, from a fresh run of its sweep.

The commands' output is printed, for the excerpts that the page quotes. It needs Chromium.

    python benchmarks/tutorial_pictures.py [FOLDER]
"""

import argparse
import io
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from PIL import Image, ImageOps
from playwright.sync_api import sync_playwright
from sklearn.datasets import load_digits

FIGURES = Path(__file__).parents[1] / "docs" / "figures"
COMMANDS = [
    "inspect digits.csv",
    "run digits.csv search.trials=12 --out runs/tutorial --resume",
    "evaluate runs/tutorial --split valid",
    "sample runs/tutorial --count 64 --probabilities --out samples.png",
]
# Each picture's name, and the CSS selector of the part of the report that it shows.
PARTS = {"answer": "#answer", "curves": "section#curves"}


def run_tutorial(folder: Path) -> None:
    """Save the digits as a CSV file in this folder, and run the tutorial's commands there."""
    pixels, labels = load_digits(return_X_y=True, as_frame=True)
    (pixels / 16).assign(label=labels).to_csv(folder / "digits.csv", index=False)
    program = Path(sys.executable).with_name("rbm-sweep")
    for command in COMMANDS:
        print(f"$ rbm-sweep {command}", flush=True)
        subprocess.run([program, *command.split()], cwd=folder, check=True)


def save_small(picture: bytes, name: str) -> None:
    """Save a PNG among the docs' figures, with a margin, and a palette to keep the file small."""
    image = ImageOps.expand(Image.open(io.BytesIO(picture)).convert("RGB"), 12, "white")
    image.quantize(128).save(FIGURES / f"tutorial-{name}.png", optimize=True)


def photograph(folder: Path, chromium: str) -> None:
    # The advised command is shown as a reader of the tutorial would type it.
    page_text = (folder / "runs" / "tutorial" / "report.html").read_text(encoding="utf-8")
    for place in Path(sys.executable).parent, folder:
        page_text = page_text.replace(f"{place}/", "")
    report = folder / "pictured.html"
    report.write_text(page_text, encoding="utf-8")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        page = browser.new_page(viewport={"width": 1100, "height": 900})
        page.goto(report.as_uri())
        page.wait_for_selector("#figure-samples .main-svg", timeout=120_000)
        for name, selector in PARTS.items():
            save_small(page.locator(selector).screenshot(), name)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "folder", nargs="?", type=Path, help="Keep the sweep here, or use the one that is here."
    )
    kept = parser.parse_args().folder
    chromium = shutil.which("chromium") or shutil.which("google-chrome")
    if not chromium:
        sys.exit("The pictures of the report need Chromium, and it is not installed.")
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(kept or scratch).resolve()
        folder.mkdir(parents=True, exist_ok=True)
        run_tutorial(folder)
        save_small((folder / "samples.png").read_bytes(), "samples")
        photograph(folder, chromium)


if __name__ == "__main__":
    main()
