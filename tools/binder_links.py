"""Launch links for mybinder.org, made from the Repository URL in pyproject.toml."""

import re
import sys
import tomllib
from pathlib import Path
from urllib.parse import quote, urlencode

ROOT = Path(__file__).parent.parent
LESSONS, DASHBOARD = "bsslab-lessons", "bsslab/dashboard/dashboard.ipynb"  # as postBuild has them
UNSET = (
    "There are no Binder links, because this copy has no public address. Publish it, and set "
    "Repository under [project.urls] in pyproject.toml."
)


def repository() -> str | None:
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    return project.get("urls", {}).get("Repository") or None


def launch(url: str, path: str) -> str:
    """The link that starts the repository's default branch, and opens a path of its server."""
    if not (parts := re.fullmatch(r"https://([^/@\s]+)/([^?#\s]+?)(?:\.git)?/?", url)):
        raise ValueError(f"Repository must be a public https:// address, not {url!r}.")
    host, name = parts.groups()
    if host == "github.com" and name.count("/") != 1:
        raise ValueError(f"Repository must be https://github.com/OWNER/NAME, not {url!r}.")
    known = {"github.com": f"gh/{name}", "gitlab.com": f"gl/{quote(name, safe='')}"}
    source = known.get(host, f"git/{quote(url, safe='')}")
    return f"https://mybinder.org/v2/{source}/HEAD?{urlencode({'urlpath': path})}"


def lesson_link(url: str, notebook: str) -> str:
    return launch(url, f"lab/tree/{LESSONS}/{notebook}")


def dashboard_link(url: str, lab: str | None = None) -> str:
    return launch(url, f"voila/render/{DASHBOARD}" + (f"?lab={lab}" if lab else ""))


def markdown(url: str) -> str:
    lessons = sorted((ROOT / "notebooks").glob("*.ipynb"))
    labs = sorted((ROOT / DASHBOARD).parent.glob("thumbnails/*"))  # so that nothing is imported
    links = {lesson.stem: lesson_link(url, lesson.name) for lesson in lessons}
    links["All dashboards"] = dashboard_link(url)
    links |= {lab.stem: dashboard_link(url, lab.stem) for lab in labs}
    return "\n".join(f"- [{name}]({link})" for name, link in links.items())


if __name__ == "__main__":
    try:
        print(markdown(repository() or sys.exit(UNSET)))
    except ValueError as error:
        sys.exit(str(error))
