"""Drive the dashboards in Chromium: the README's animation, and the gallery's thumbnails."""

import tempfile
from io import BytesIO
from pathlib import Path

from PIL import Image, ImageOps

from bsslab import widgets
from tests.browser import at_rest, chromium, dashboard, visiting

ROOT = Path(__file__).parent.parent
ANIMATION = ROOT / "docs" / "mixing-lab.webp"
THUMBNAILS = ROOT / "bsslab" / "dashboard" / "thumbnails"
VIEWS = """() => {
    const parts = '.bsslab :is(img, .bqplot, .bsslab-clouds, .bsslab-caption)';
    const boxes = [...document.querySelectorAll(parts)].map(n => n.getBoundingClientRect());
    const edge = (pick, side) => pick(...boxes.filter(b => b.width).map(b => b[side]));
    const x = edge(Math.min, 'left'), y = edge(Math.min, 'top');
    const width = Math.min(edge(Math.max, 'right') - x, 900);
    return {x, y, width, height: Math.min(edge(Math.max, 'bottom') - y, 600)};
}"""


def picture(page, **clip) -> Image.Image:
    at_rest(page)
    page.wait_for_timeout(300)  # for the last frame to be decoded
    return Image.open(BytesIO(page.screenshot(clip=clip or None))).convert("RGB")


def animate(page) -> None:
    """The angles close until the mixtures look alike; then ICA and PCA have their turn."""
    status = page.locator(".bsslab-status")
    frames = [(picture(page), 1200)]

    def record(milliseconds: int, act, *arguments) -> None:
        before = status.inner_text()
        act(*arguments)
        page.wait_for_function(
            "text => document.querySelector('.bsslab-status').innerText != text", arg=before
        )
        frames.append((picture(page), milliseconds))

    for _ in range(7):
        record(350, page.locator(".bsslab-angle_1 .noUi-handle").press, "PageDown")
    for label in ("ICA on samples", "PCA"):
        record(1500, page.locator(".bsslab-method select").select_option, label)
    (first, *rest), times = zip(*frames, strict=True)
    first.save(ANIMATION, save_all=True, append_images=rest, duration=times, quality=70, method=6)


def main() -> None:
    with (
        tempfile.TemporaryDirectory() as folder,
        dashboard(Path(folder)) as link,
        chromium() as browser,
    ):
        with visiting(browser, link, "lab=MixingLab&angle_1=110", size=(1240, 590)) as page:
            animate(page)
        for name in widgets.__all__:
            with visiting(browser, link, f"lab={name}", size=(1280, 1000)) as page:
                at_rest(page)
                views = ImageOps.contain(picture(page, **page.evaluate(VIEWS)), (600, 400))
                views.save(THUMBNAILS / f"{name}.webp", quality=65, method=6)


if __name__ == "__main__":
    main()
