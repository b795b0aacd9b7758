"""Downloads, from a server on the loopback interface."""

import csv
import hashlib
import re
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from importlib import import_module

import pytest

from bsslab.datasets import REAL, fetch

MODULE = import_module("bsslab.datasets.fetch")
PUBLISHED = MODULE.DOWNLOADS
FILES = {"recto.bmp": b"front", "verso.bmp": b"back"}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        body = self.server.files.get(self.path.rpartition("/")[2])
        if body is not None:  # otherwise the line goes dead
            self.send_response(200)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture(autouse=True)
def server(tmp_path, monkeypatch):
    rows = [
        f"scans\t{name}\towner/repo\tabc\tin/{name}\t{hashlib.sha256(body).hexdigest()}"
        for name, body in FILES.items()
    ]
    table = tmp_path / "downloads.tsv"
    table.write_text("\n".join([PUBLISHED.read_text().splitlines()[0], *rows]))
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.files, server.asked = dict(FILES), []
        server.url = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setattr(MODULE, "DOWNLOADS", table)
        monkeypatch.setattr(MODULE, "ORIGIN", re.sub("https://[^/]+", server.url, MODULE.ORIGIN))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv("BSSLAB_DATA", str(tmp_path / "cache"))
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def test_files_are_downloaded_once_and_credited(server, tmp_path):
    scans = fetch("scans")
    assert scans.paths == [tmp_path / "cache" / name for name in FILES]
    assert [path.read_bytes() for path in scans.paths] == list(FILES.values())
    assert "Kawakami" in repr(scans)
    assert scans.terms in repr(scans)
    assert fetch("scans") == scans
    assert server.asked == [f"/owner/repo/raw/abc/in/{name}" for name in FILES]


def test_a_mirror_and_a_folder(server, tmp_path):
    scans = fetch("scans", tmp_path / "new" / "data", mirror=f"{server.url}/class/")
    assert scans.paths[1] == tmp_path / "new" / "data" / "verso.bmp"
    assert server.asked == [f"/class/{name}" for name in FILES]


@pytest.mark.parametrize("answer", [None, b"<html>Please log in</html>"])
def test_a_failure_says_what_to_put_where_and_that_works(server, tmp_path, answer):
    server.files["verso.bmp"] = answer
    with pytest.raises(ConnectionError, match="Kawakami") as failure:
        fetch("scans")
    target = tmp_path / "cache" / "verso.bmp"
    assert f"{server.url}/owner/repo/raw/abc/in/verso.bmp\n    as {target}" in str(failure.value)
    assert "recto" not in str(failure.value)
    assert [path.name for path in target.parent.iterdir()] == ["recto.bmp"]
    target.write_bytes(FILES["verso.bmp"])
    assert fetch("scans").paths[1] == target
    assert len(server.asked) == 2


def test_another_file_of_the_same_name_is_not_overwritten(tmp_path):
    (tmp_path / "recto.bmp").write_bytes(b"my own scan")
    with pytest.raises(ValueError, match="not the published file"):
        fetch("scans", tmp_path)
    assert (tmp_path / "recto.bmp").read_bytes() == b"my own scan"


def test_an_unknown_name_lists_the_sets():
    with pytest.raises(ValueError, match="ecg, samson"):
        fetch("lena")


def test_every_set_is_pinned():
    rows = list(csv.DictReader(PUBLISHED.read_text().splitlines(), delimiter="\t"))
    assert {row["name"] for row in rows} == set(REAL)
    assert all(
        re.fullmatch(r"[0-9a-f]{40} [0-9a-f]{64}", f"{r['commit']} {r['sha256']}") for r in rows
    )
