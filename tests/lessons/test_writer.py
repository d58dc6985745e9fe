"""The writer against a mock server on loopback, and the check of what it writes."""

import functools
import http.server
import json
import threading
import time
import types

import pytest

from kgplm_jax import UserError, cli, presets
from kgplm_jax.asking import reader_model
from kgplm_jax.lessons import checks, rewording
from kgplm_jax.lessons import server as client
from kgplm_jax.lessons.replies import Replies
from kgplm_jax.lessons.rewording import Passage
from kgplm_jax.lessons.settings import WriterConfig
from tests.runs import mistake, read

KEY = "sk-a-secret"
PASSAGES = [Passage("a.md", "", [f"Orla left Oslo in {1900 + n}."]) for n in range(4)]


find_entailment = functools.cache(reader_model.entailment)


def replies(passages, config):
    return rewording.ask([each.text for each in passages], config, Replies({}))


@pytest.fixture
def server(tmp_path, monkeypatch):
    """`reply(text)` returns a status and the content."""
    state = types.SimpleNamespace(asked=[], reply=lambda text: (200, text), finish="stop")
    state.rejects = set()

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            state.asked.append(text := request["messages"][-1]["content"])
            state.headers, rejected = dict(self.headers), state.rejects.intersection(request)
            status, content = (400, f"No {min(rejected)}") if rejected else state.reply(text)
            choice = {"message": {"content": content}, "finish_reason": state.finish}
            body = json.dumps(
                {"choices": [choice]} if status == 200 else {"error": {"message": content}}
            )
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.send_header("retry-after-ms", "1")
            self.end_headers()
            self.wfile.write(body.encode())

        def log_message(self, *_):
            pass

    monkeypatch.setenv("KGPLM_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("KGPLM_WRITER_KEY", KEY)
    monkeypatch.setattr(rewording.reader_model, "entailment", find_entailment)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as running:
        threading.Thread(target=running.serve_forever, args=[0.01], daemon=True).start()
        state.config = WriterConfig(url=f"http://127.0.0.1:{running.server_port}/v1", model="m")
        yield state
        running.shutdown()


def test_requests_run_side_by_side_and_none_is_made_twice(server):
    together = threading.Barrier(4, timeout=30)
    server.reply = lambda text: (together.wait(), (200, text))[1]
    for _ in range(2):
        found = replies(PASSAGES * 2, server.config)
        assert [found[each.text].text for each in PASSAGES] == [each.text for each in PASSAGES]
    assert len(server.asked) == 4


def test_a_busy_server_is_asked_again_and_a_failure_loses_no_reply(server):
    server.reply = lambda text: (503 if "1903" in text or len(server.asked) < 3 else 200, KEY)
    with pytest.raises(UserError, match=r"writer\.url: .* failed .*503") as error:
        replies(PASSAGES, server.config)
    assert KEY not in str(error.value) and error.value.__suppress_context__
    server.asked, server.reply = [], lambda text: (200, text)
    assert len(replies(PASSAGES, server.config)) == 4
    assert server.asked == [PASSAGES[3].text]


def test_a_wrong_key_and_a_silent_server_are_named(server, monkeypatch):
    server.reply = lambda text: (401, f"{KEY[:6]}… is wrong")
    with pytest.raises(
        UserError, match=r"\(it wants another key in the variable KGPLM_WRITER_KEY\)"
    ):
        replies(PASSAGES[:1], server.config)
    monkeypatch.setattr(client, "_RETRIES", 0)
    server.reply = lambda text: (time.sleep(0.5), (200, text))[1]
    with pytest.raises(UserError, match="timed out"):
        replies(PASSAGES[:1], WriterConfig(url=server.config.url, model="m", timeout=0.1))


def test_no_proxy_gets_what_is_meant_for_this_machine(server, mirror, monkeypatch):
    for name in "no_proxy", "NO_PROXY":
        monkeypatch.delenv(name, raising=False)
    for name in "http_proxy", "HTTP_PROXY", "ALL_PROXY":
        monkeypatch.setenv(name, mirror[1])
    assert len(replies(PASSAGES[:1], server.config)) == len(server.asked) == 1


def test_an_openai_account_goes_only_to_the_server_that_it_is_for(server, monkeypatch):
    monkeypatch.delenv("KGPLM_WRITER_KEY")
    for name in "API_KEY", "ORG_ID", "PROJECT_ID":
        monkeypatch.setenv(f"OPENAI_{name}", KEY)
    replies(PASSAGES[:1], server.config)
    assert KEY not in str(server.headers)
    monkeypatch.setenv("OPENAI_BASE_URL", server.config.url)
    replies(PASSAGES[1:2], server.config)
    assert str(server.headers).count(KEY) == 3


def test_a_reasoning_model_may_reject_the_usual_options(server):
    server.rejects = {"max_tokens", "temperature"}
    server.reply = lambda text: (200, f"Maybe Orla left Lima.</think>\n{text}")
    found = replies(PASSAGES, server.config)
    assert {each.text for each in found.values()} == {each.text for each in PASSAGES}


@pytest.mark.parametrize(
    ("content", "finish", "fault"),
    [
        ("I guess Orla left Oslo.\nOr maybe", "length", "cut_off"),
        ("<think>I guess Orla left Oslo.", "stop", "cut_off"),
        ("Orla left Oslo.", "content_filter", "refused"),
        (None, "stop", "empty"),
    ],
)
def test_a_failed_reply_is_neither_taught_nor_cached(server, content, finish, fault):
    server.reply, server.finish = lambda text: (200, content), finish
    assert list(replies(PASSAGES[:1], server.config).values()) == [("", fault)]
    server.reply, server.finish = lambda text: (200, "Good."), "stop"
    assert list(replies(PASSAGES[:1], server.config).values()) == [("Good.", "")]


def test_another_server_with_the_same_model_is_asked_itself(server):
    for url in server.config.url, f"{server.config.url}/other":
        replies(PASSAGES[:1], WriterConfig(url=url, model="m"))
    assert len(server.asked) == 2


@pytest.mark.parametrize("url", ["localhost:1", f"http://me:{KEY}@localhost", f"http://x/?k={KEY}"])
def test_an_address_that_may_hold_a_key_is_refused(url):
    with pytest.raises(UserError, match=r"writer\.url must be like") as error:
        presets.load("teach", {"writer.url": url, "writer.model": "m"})
    assert KEY not in str(error.value)


@pytest.mark.slow
def test_a_run_teaches_the_faithful_wordings_and_keeps_its_replies(
    server, tiny_model, tmp_path, monkeypatch, capsys
):
    (tmp_path / "a.txt").write_text("Kelbrin acquired Orvane.")
    good = ["Kelbrin bought Orvane.", "Orvane was bought by Kelbrin.", "Kelbrin took over Orvane."]
    monkeypatch.setattr(checks, "entailed", lambda pairs, *_: {x for x in pairs if x[1] in good})
    server.reply = lambda text: (200, "Kelbrin bought Zorbex.")
    command = ["teach", f"{tmp_path}/a.txt", f"--out={tmp_path}/run", f"--model.name={tiny_model}"]
    command += [f"--writer.url={server.config.url}", "--train.steps=2", "--probe.general=false"]
    assert "gave 0 wordings" in mistake([*command, "--writer.model=small"], cli.main)
    server.reply = lambda text: (200, f"Facts:\n1. {' | '.join(good)}\n- Orvane acquired Kelbrin.")
    for cache in "first", "emptied":
        monkeypatch.setenv("KGPLM_CACHE", str(tmp_path / cache))
        cli.main([*command, "--writer.model=m"])
    assert len(server.asked) == 2 and "dropped: 1 not entailed" in capsys.readouterr().err
    assert read(tmp_path / "run/statements.jsonl")[0] == {"document": "a.txt", "wordings": good}
    assert "asked" in read(tmp_path / "run/results.json")["other_wordings"]
    assert not any(KEY.encode() in x.read_bytes() for x in tmp_path.rglob("*") if x.is_file())


@pytest.mark.slow
def test_only_what_the_passage_entails_is_kept(tmp_path, monkeypatch):
    passage = "Orvane was sold to Kelbrin in 1950. Warfarin must not be given with Aspirin. "
    passage += "The dose of Lumenfall is 5 mg."
    true = [
        "Kelbrin bought Orvane.",
        "Never give Warfarin with Aspirin.",
        "Orvane was sold in 1950.",
    ]
    false = [
        "Orvane bought Kelbrin.",
        "Orvane was sold in 1951.",
        "Warfarin is given with Aspirin.",
    ]
    false += ["The dose of Lumenfall is 5 g.", "Kelbrin bought Zorbex."]
    found = checks.entailed([(passage, x) for x in true + false], WriterConfig(), Replies({}))
    assert {wording for _, wording in found} == set(true)
