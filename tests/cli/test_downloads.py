"""Transfers from URLs and the hub, through commands that only read."""

import json
import ssl
import subprocess
import time

import pytest
from harness import BINARY, ingot, refusal
from mock_hub import MockHub, Reply, as_is, corrupt, cut, status

TEXTS = [f"document {number}" for number in range(5000)]
CORPUS = "hf://datasets/acme/corpus"


def rows(*texts):
    return "".join(json.dumps({"text": text}) + "\n" for text in texts).encode()


ROWS = rows(*TEXTS)


def reading(place, *keys):
    return ["tokenize", "--tokenizer", "bytes", place, *keys]


def texts_of(stdout):
    return [bytes(json.loads(line)).decode() for line in stdout.splitlines()]


def read(place, *keys):
    return texts_of(ingot(*reading(place, *keys)).stdout)


def ranges(server, part):
    return [request.headers.get("Range") for request in server.asked(part)]


@pytest.fixture
def corpus(hub):
    """The server that sends the one file of CORPUS."""
    hub.push("datasets", "acme/corpus", {"a.jsonl": ROWS})
    return hub.cdn


def test_a_url_is_downloaded_once_and_again_when_it_changes(hub):
    url = hub.serve("/my data/ä.jsonl", ROWS)
    assert read(url) == read(url) == TEXTS
    assert ranges(hub, ".jsonl").count(None) == 1
    hub.serve("/my data/ä.jsonl", ROWS.replace(b"4999", b"last"))
    assert read(url)[-1] == "document last"


def test_outages_are_waited_out_and_the_transfer_goes_on(hub, corpus, monkeypatch):
    monkeypatch.setenv("HF_HUB_DOWNLOAD_TIMEOUT", "1")
    hub.fail("/tree/", status(503))
    corpus.fail("a.jsonl", cut(1000), cut(500, stalls=True), status(429, {"Retry-After": 1}))
    done = ingot(*reading(CORPUS))
    assert texts_of(done.stdout) == TEXTS
    assert ranges(corpus, "a.jsonl") == [None, "bytes=1000-", "bytes=1500-", "bytes=1500-"]
    for message in ("HTTP 503", "nothing arrived for 1 s", "HTTP 429; retrying in 1.0 s"):
        assert message in done.stderr


def test_a_server_without_ranges_starts_again(corpus):
    corpus.serves_ranges = False
    corpus.fail("a.jsonl", cut(1000))
    assert read(CORPUS) == TEXTS


def test_a_killed_download_goes_on_in_the_next_run(corpus, cache):
    corpus.fail("a.jsonl", cut(1000, stalls=True))
    with subprocess.Popen([BINARY, *reading(CORPUS)]) as process:
        while not any(file.stat().st_size == 1000 for file in cache.rglob("*.partial")):
            assert process.poll() is None
            time.sleep(0.01)
        process.kill()
    assert read(CORPUS) == TEXTS
    assert ranges(corpus, "a.jsonl") == [None, "bytes=1000-"]


def test_a_file_that_changes_during_a_transfer_is_not_spliced(hub):
    def cut_and_change(reply):
        hub.serve("/a.jsonl", ROWS.replace(b"document", b"DOCUMENT"))
        return cut(1000)(reply)

    url = hub.serve("/a.jsonl", ROWS)
    hub.fail("a.jsonl", as_is, cut_and_change)
    assert "has changed on the server" in refusal(*reading(url))
    assert read(url) == [text.upper() for text in TEXTS]


def test_a_corrupt_copy_is_never_read(corpus):
    corpus.fail("a.jsonl", *[corrupt] * 4)
    assert "SHA-256" in ingot(*reading(CORPUS), status=1).stderr
    assert read(CORPUS) == TEXTS


def test_retries_end_after_retry_seconds(corpus):
    corpus.fail("a.jsonl", *[status(500)] * 100)
    assert "gave up after" in ingot(*reading(CORPUS, "data.retry_seconds=0.5"), status=1).stderr


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (status(403), "HTTP 403"),
        (status(404), "HTTP 404"),
        (status(302, {"Location": "file://localhost/no-such-file"}), "no http(s) URL"),
        (lambda _: Reply(200, b"<!DOCTYPE html>", {"Content-Type": "text/html"}), "a web page"),
    ],
    ids=["forbidden", "missing", "redirect", "page"],
)
def test_what_no_retry_can_mend_is_refused_at_once(hub, fault, message):
    hub.fail("a.jsonl", fault)
    assert message in refusal(*reading(hub.serve("/a.jsonl", ROWS)))
    assert len(hub.requests) == 1


def test_a_server_that_never_answered_is_not_tried_for_a_day(hub):
    hub.close()
    assert "cannot be reached" in refusal(*reading(f"{hub.url}/a.jsonl"))


def test_the_token_goes_to_the_hub_alone(hub, corpus, monkeypatch, tmp_path):
    hub.token = "hf_secret"
    assert "set HF_TOKEN" in refusal(*reading(CORPUS))

    (tmp_path / "token").write_text("hf_secret\n")
    monkeypatch.setenv("HF_HOME", str(tmp_path))
    link = f'<{corpus.serve("/page-2", b"[]")}>; rel="next"'
    hub.fail("/tree/", lambda reply: Reply(200, reply.body, {"Link": link}))
    assert read(CORPUS) == read(corpus.serve("/b.jsonl", ROWS)) == TEXTS
    assert all(corpus.asked(part) for part in ("page-2", "a.jsonl", "b.jsonl"))
    assert not any("Authorization" in request.headers for request in corpus.requests)


def test_a_listing_cannot_name_a_file_outside_its_repository(hub):
    hub.push("datasets", "acme/corpus", {"../../a.jsonl": ROWS})
    assert "not that of a Hugging Face hub" in refusal(*reading(CORPUS))
    assert not hub.asked("a.jsonl")


def test_a_certificate_must_be_one_that_the_user_trusts(monkeypatch):
    command = "openssl req -x509 -newkey ed25519 -noenc -subj /CN=test -keyout key -out certificate"
    subprocess.run([*command.split(), "-addext", "subjectAltName=IP:127.0.0.1"], check=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain("certificate", "key")
    for name in ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "SSL_CERT_FILE"):
        monkeypatch.delenv(name, raising=False)
    with MockHub(tls=tls) as server:
        url = server.serve("/a.jsonl", ROWS)
        assert "certificate cannot be verified" in refusal(*reading(url))
        monkeypatch.setenv("SSL_CERT_FILE", "certificate")
        assert read(url) == TEXTS


def test_a_proxy_is_used(hub, monkeypatch):
    with MockHub() as proxy:
        proxy.serve("/a.jsonl", ROWS)
        monkeypatch.setenv("http_proxy", proxy.url)
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.delenv(name, raising=False)
        assert read(f"{hub.url}/a.jsonl") == TEXTS
    assert not hub.requests


def test_runs_that_start_together_download_a_file_once(corpus):
    corpus.fail("a.jsonl", status(503, {"Retry-After": 1}))
    command = [BINARY, *reading(CORPUS)]
    runs = [subprocess.Popen(command, stdout=subprocess.PIPE, text=True) for _ in range(3)]
    assert [texts_of(run.communicate()[0]) for run in runs] == [TEXTS] * 3
    assert len(corpus.requests) == 2
