"""The dashboards without a browser: their links, their pages and their server."""

import html
import re
import sys
from urllib.error import HTTPError
from urllib.parse import urlencode
from urllib.request import urlopen

import pytest
import traitlets

from bsslab import widgets
from bsslab.cli import main
from bsslab.dashboard.links import query_of, settings_from
from bsslab.dashboard.pages import HERE, Page
from bsslab.widgets.controls import parameters_of
from tests.browser import dashboard
from tests.test_labs import LABS, text


def alerts(page):
    return [html.unescape(alert) for alert in re.findall('role="alert">(.*?)</p>', text(page))]


def other_value(trait):
    if hasattr(trait, "values"):
        return next(value for value in trait.values if value != trait.default())
    if isinstance(trait.default(), tuple):
        return tuple(edge / 3 for edge in trait.default())
    if isinstance(trait.default(), bool):
        return not trait.default()
    return 7 if isinstance(trait, traitlets.Int) else trait.min + (trait.max - trait.min) / 7


@pytest.mark.parametrize("kind", LABS)
def test_every_setting_survives_a_link(kind):
    lab = kind.__new__(kind)
    assert query_of(lab) == {}
    settings = {name: other_value(trait) for name, trait in parameters_of(kind).items()}
    for name, value in settings.items():
        setattr(lab, name, value)
    changed = {name: settings[name] for name in query_of(lab)}
    assert len(changed) >= 3
    assert settings_from(kind, query_of(lab)) == (changed, [])


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("snr", "81", "a number from 10 to 80"),
        ("snr", "nan", "a number from"),
        ("snr", "", "a number from"),
        ("snr", "10+10", "a number from"),
        ("seed", "1.5", "a whole number"),
        ("seed", "9" * 5000, "9…”"),
        ("window", "1,2,3", "from and to"),
        ("window", "2,1,1,2", "from and to"),
        ("window", "1,1e300,1,2", "from and to"),
        ("hint", "hello", "no setting “hint”"),
        ("<b>", "1", "no setting “<b>”"),
    ],
    ids=lambda value: value[:12],
)
def test_a_bad_setting_is_named_and_the_rest_are_kept(name, value, message):
    settings, problems = settings_from(widgets.SensitivityLab, {name: value, "angle": "45"})
    assert settings == {"angle": 45}
    assert message in problems[0]


def test_a_page_follows_its_lab_and_never_shows_the_token():
    page = Page("token=secret&lab=SensitivityLab&window=1,2,3,4&theme=dark")
    assert page.lab.window == (1, 2, 3, 4)
    page.lab.controls["snr"].value = 20.000000000000004
    assert "?lab=SensitivityLab&snr=20&window=1,2,3,4&theme=dark" in html.unescape(text(page))
    assert "secret" not in text(page)


@pytest.mark.parametrize("name", ["<script>", "Lab", "lab", "__doc__", ""])
def test_an_unknown_lab_leads_to_the_gallery(name):
    page = Page(urlencode({"lab": name}))
    assert alerts(page) == [f"There is no lab “{name}”. Choose one below."]
    assert "<script>" not in text(page)
    assert sorted(re.findall(r'href="\?lab=(\w+)"', text(page))) == sorted(widgets.__all__)


def test_every_lab_has_a_thumbnail():
    assert {file.stem for file in (HERE / "thumbnails").iterdir()} == set(widgets.__all__)


def test_a_lab_that_lacks_its_extra_says_so(monkeypatch):
    monkeypatch.setitem(sys.modules, "bsslab.learned", None)
    page = Page("lab=LPALMLab")
    assert page.lab is None
    assert "bsslab.learned" in alerts(page)[0]


def test_a_link_cannot_point_the_explorer_at_the_servers_files(tmp_path):
    (tmp_path / "private.csv").write_text("1,2\n3,4\n")
    page = Page(urlencode({"lab": "Explorer", "folder": tmp_path, "files": tmp_path}))
    assert len(alerts(page)) == 2
    assert page.lab.picker.listing.options == ()
    assert page.lab.picker.names == []


@pytest.mark.parametrize("option", ["--idle=0", "--idle=nan", "--port=70000"])
def test_bad_options(option, capsys):
    with pytest.raises(SystemExit, match="1"):
        main(["dashboard", option])
    assert f"{option[:6]} takes a number" in capsys.readouterr().err


@pytest.mark.slow
def test_the_server_needs_its_token_serves_no_files_and_reads_no_stray_config(tmp_path):
    (tmp_path / "voila.json").write_text('{"Voila": {"base_url": "/stray/"}}')
    with dashboard(tmp_path) as link:
        origin, query = link.split("?")
        assert "/login" in urlopen(origin).url
        with pytest.raises(HTTPError, match="403"):
            urlopen(f"{origin}voila/files/thumbnails/GELab.webp?{query}")
    assert "Kernel started" not in (tmp_path / "server.log").read_text()
    assert "stray" not in link
