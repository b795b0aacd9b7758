"""The start page's two buttons."""

from base64 import b64encode
from collections.abc import Callable
from datetime import datetime
from html import escape
from io import BytesIO
from pathlib import Path

import ipywidgets as widgets

from bsslab.exercises.work import pack, restore

LARGEST_UPLOAD = 9 * 10**6  # by default, Jupyter drops a widget's message of over 10 MB
LINK = "color: var(--jp-content-link-color); text-decoration: underline"


def work_panel() -> widgets.Widget:
    """Download the work in this notebook's folder, or restore it from an earlier download."""
    wide = {"width": "auto"}
    download = widgets.Button(description="Pack my work", icon="download", layout=wide)
    upload = widgets.FileUpload(description="Restore my work", accept=".zip", layout=wide)
    status = widgets.HTML()

    def report(action: Callable[[], str]) -> None:
        try:
            status.value = action()
        except (ValueError, OSError) as error:
            status.value = f'<p role="alert">{escape(str(error))}</p>'

    def unpack() -> str:
        archive, upload.value = BytesIO(upload.value[0].content), ()
        return escape(restore(archive)).replace("\n", "<br>")

    download.on_click(lambda _: report(_offer))
    upload.observe(lambda change: report(unpack) if change.new else None, "value")
    return widgets.VBox([widgets.HBox([download, upload]), status])


def _offer() -> str:
    archive = pack()
    # A widget cannot link to a file by its name, since it does not know the server's address.
    link = f"data:application/zip;base64,{b64encode(archive.read_bytes()).decode()}"
    text = f'Download <a href="{link}" download="{archive.name}" style="{LINK}">{archive.name}</a>.'
    if saved := {path.stat().st_mtime: path.name for path in Path().glob("*.ipynb")}:
        minutes = (datetime.now().timestamp() - max(saved)) / 60
        text += f" The latest save in it is {escape(saved[max(saved)])}, {minutes:.0f} min ago."
    if archive.stat().st_size > LARGEST_UPLOAD:
        text += " It is too large for the Restore button: use <code>restore</code>, as told below."
    return text
