"""The settings of each student's server, on Binder or on a JupyterHub."""

from bsslab.dashboard.server import configure

c = get_config()  # noqa: F821 (Jupyter provides it)
configure(c, idle_minutes=10)  # of a lesson or a dashboard whose tab is closed
c.ServerApp.default_url = c.LabApp.default_url = "/lab/tree/bsslab-lessons/00-start.ipynb"
