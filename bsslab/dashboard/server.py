"""Start Voila, or set up a Jupyter server that hosts the lessons and the dashboards."""

import os
import webbrowser
from html import escape
from pathlib import Path
from threading import Thread
from typing import Any

from jupyter_core.paths import jupyter_config_path
from jupyter_server.services.kernels.websocket import KernelWebsocketHandler
from traitlets.config import Config
from voila.app import Voila

from bsslab.dashboard import NO_OVERRIDES, TORNADO

HERE = Path(__file__).parent
CONNECTION = "bsslab.jupyter_connection.PromptConnection"
# Others, such as nbgrader's, are made for JupyterLab and fail to load in Voila.
EXTENSIONS = [
    "@jupyter-widgets/jupyterlab-manager",
    "@voila-dashboards/widgets-manager8",
    "bqplot",
    "bqscales",
]


def configure(config: Config, idle_minutes: float) -> None:
    """What every host needs. In a jupyter_server_config.py, call `configure(c, 10)`."""
    for application in (config.ServerApp, config.Voila):
        application.kernel_websocket_connection_class = CONNECTION
        application.tornado_settings = TORNADO
    seconds = max(1, round(60 * idle_minutes))
    config.MappingKernelManager.cull_idle_timeout = seconds
    config.MappingKernelManager.cull_interval = min(60, 1 + seconds // 10)
    config.VoilaConfiguration.update(NO_OVERRIDES)
    config.VoilaConfiguration.prelaunch_hook = _before_launch
    config.VoilaConfiguration.extension_allowlist = EXTENSIONS
    # Kernels inherit this. Each would otherwise start a thread for every core of the host.
    for library in ("OMP", "OPENBLAS", "MKL"):
        os.environ.setdefault(f"{library}_NUM_THREADS", "1")


def serve(ip: str, port: int, idle_minutes: float, open_browser: bool) -> None:
    """Serve the dashboards until interrupted, to those who have the token that is printed."""
    config = Config()
    configure(config, idle_minutes)
    config.MappingKernelManager.cull_connected = True  # a forgotten tab keeps its connection
    config.VoilaConfiguration.file_allowlist = []
    # The login page would let any visitor set the password of the host's own Jupyter.
    config.PasswordIdentityProvider.allow_password_change = False
    server = Dashboard(
        config=config, ip=ip, port=port, open_browser=open_browser, auto_token=True,
        config_file_paths=jupyter_config_path(),  # Voila would also run a voila.py found here
    )  # fmt: skip
    server.initialize([str(HERE / "dashboard.ipynb")])
    server.template_paths.insert(0, str(HERE / "template"))
    server.start()


class Dashboard(Voila):
    def init_handlers(self) -> list[Any]:
        """Voila's websocket hangs the server on a picture for a client of the older protocol."""
        return [
            (route[0], KernelWebsocketHandler) if route[0].endswith("/channels") else route
            for route in super().init_handlers()
        ]

    def launch_browser(self) -> None:
        """Voila's own leaves the token out. A private file keeps it off the process list."""
        link = f"{self.connection_url}?token={self.identity_provider.token}"
        page = Path(self.connection_dir, "open.html")
        page.write_text(f'<meta http-equiv="refresh" content="0;url={escape(link)}">')
        Thread(target=webbrowser.open, args=[page.as_uri()], daemon=True).start()


def _before_launch(request: Any, notebook: Any, cwd: str) -> None:
    _ = request.xsrf_token  # sets the cookie without which a closing tab cannot stop its kernel
    if (theme := request.get_argument("theme", None)) in ("light", "dark"):
        notebook.metadata.setdefault("voila", {})["theme"] = theme
