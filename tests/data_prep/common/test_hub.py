"""A hub on loopback that has some files, lacks others, and then fails."""

import http.server
import threading
from types import SimpleNamespace

import pytest
from huggingface_hub import constants
from huggingface_hub.utils import _http

import kgplm_jax
from data_prep.common import hub
from data_prep.common.errors import KgplmWarning


class Handler(http.server.BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.server.asked.append(self.path)
        is_there = self.path.rpartition("/")[2] in self.server.files
        self.send_response(503 if self.server.is_down else 200 if is_there else 404)
        headers = {"X-Repo-Commit": "a" * 40, "ETag": '"b"', "Content-Length": 2}
        if not (is_there or self.server.is_down):
            headers["X-Error-Code"] = "EntryNotFound"
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()

    def do_GET(self):
        self.do_HEAD()
        self.wfile.write(b"{}")


@pytest.fixture
def server(tmp_path, monkeypatch):
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.files, server.is_down, server.asked = {"config.json", "b.bin"}, False, []
        address = f"http://127.0.0.1:{server.server_port}"
        template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, address)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "ENDPOINT", address)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
        clock = SimpleNamespace(**vars(_http.time) | {"sleep": lambda _: None})
        monkeypatch.setattr(_http, "time", clock)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        hub._downloaded.cache_clear()
        yield server
        server.shutdown()
    hub._downloaded.cache_clear()


def test_a_failing_hub_is_an_error_and_not_a_missing_file(server):
    assert hub.model_file("ann/model", "config.json").read_text() == "{}"
    assert hub.model_file("ann/model", "absent") is None
    assert hub.model_file("ann/model", "absent", "b.bin").name == "b.bin"

    server.is_down = True
    hub._downloaded.cache_clear()
    assert hub.model_file("ann/model", "absent") is None  # the cache knows
    assert hub.model_file("ann/model", "a.bin", "b.bin").name == "b.bin"
    with pytest.raises(hub.HubError, match=r"discriminator\.safetensors of ann/model \(.*503"):
        hub.model_file("ann/model", "discriminator.safetensors")


def test_lama_without_the_hub_gives_its_scores_and_names_what_it_left_out(
    server, tiny_model, save_facts, tmp_path, monkeypatch
):
    server.is_down = True
    monkeypatch.setenv("KGPLM_CACHE", str(tmp_path / "cache"))
    facts = save_facts({"TREx/P19": [("Ann Berg", "Oslo"), ("Bo Li", "Lima")]})
    with pytest.warns(KgplmWarning, match="UHN-T-REx is left out.+bert-base-cased"):
        found = kgplm_jax.run(
            "lama", tmp_path / "run", {"data.path": facts, "model.name": tiny_model}
        )
    assert {name.rstrip("*") for name in found} == {"T-REx"}
    assert len(server.asked) == 1  # it does not wait for the hub to come back
