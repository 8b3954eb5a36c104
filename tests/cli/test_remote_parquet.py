"""A large remote Parquet file is read a row group at a time."""

import random
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from harness import SMALL, ingot, refusal, weights
from mock_hub import Reply, as_is, cut, status

STREAM = [*SMALL, "data={stream: true, window_bytes: 4096, shuffle_rows: 64}"]
REMOTE = "data.train=hf://datasets/acme/corpus/*.parquet"


def parquet(name, chats=False, group_rows=40):
    draw = random.Random(name)
    texts = [draw.randbytes(60).hex() for _ in range(12000)]
    turns = [[{"role": "assistant", "content": text[:8]}] for text in texts]
    columns = {"messages": turns} if chats else {"text": texts}
    table = pa.table(columns | {"unused": [draw.randbytes(100) for _ in texts]})
    pq.write_table(table, name, row_group_size=group_rows, write_statistics=False)
    return Path(name).read_bytes()


def ranges(hub):
    """Of the requests for content; None asks for all of it."""
    return [request.headers.get("Range") for request in hub.cdn.asked(".parquet")]


def bytes_in(wanted):
    first, last = wanted.removeprefix("bytes=").split("-")
    return int(last) - int(first) + 1


def assert_trains_as_on_whole_files(hub, *settings):
    """Leaves the hub with the requests of the first run alone."""
    ingot("train", *STREAM, *settings, REMOTE, "out=parts")
    asked = len(hub.cdn.requests)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("INGOT_CACHE", str(Path("other-cache").resolve()))
        ingot("fetch", *STREAM, *settings, REMOTE)
        patch.setenv("HF_HUB_OFFLINE", "1")
        ingot("train", *STREAM, *settings, REMOTE, "out=whole")
    del hub.cdn.requests[asked:]
    assert weights("parts") == weights("whole")


@pytest.fixture
def content(hub):
    content = parquet("a.parquet")
    hub.push("datasets", "acme/corpus", {"a.parquet": content})
    return content


def test_a_short_run_downloads_a_small_part_and_resumes(hub, content):
    assert_trains_as_on_whole_files(hub)
    assert sum(map(bytes_in, ranges(hub))) < len(content) / 5
    ingot("train", *STREAM, REMOTE, "out=resumed", "train.stop_at=5", status=75)
    ingot("train", *STREAM, REMOTE, "out=resumed")
    assert weights("resumed") == weights("whole")
    footer = f"bytes={len(content) - 65536}-{len(content) - 1}"
    assert ranges(hub).count(footer) == 1


def test_a_whole_pass_asks_for_each_chunk_of_the_text_column_once_and_for_no_other(hub, content):
    ingot("plan", *SMALL, "data={stream: false, window_bytes: 4096}", REMOTE)
    metadata = pq.read_metadata("a.parquet")
    chunks = [metadata.row_group(group).column(0) for group in range(metadata.num_row_groups)]
    want = [
        f"bytes={chunk.dictionary_page_offset}-"
        f"{chunk.dictionary_page_offset + chunk.total_compressed_size - 1}"
        for chunk in chunks
    ]
    footer = [wanted for wanted in ranges(hub) if bytes_in(wanted) >= metadata.serialized_size / 2]
    assert sorted(ranges(hub)) == sorted(want + footer)


def test_chats_in_nested_columns(hub):
    content = parquet("a.parquet", chats=True, group_rows=200)
    hub.push("datasets", "acme/corpus", {"a.parquet": content})
    assert_trains_as_on_whole_files(hub, "train.seq_len=64")
    assert sum(map(bytes_in, ranges(hub))) < len(content) / 5


def test_the_next_file_is_opened_ahead_without_being_downloaded(hub):
    hub.push(
        "datasets", "acme/corpus", {name: parquet(name) for name in ("a.parquet", "b.parquet")}
    )
    assert_trains_as_on_whole_files(hub)
    assert hub.cdn.asked("a.parquet")
    assert hub.cdn.asked("b.parquet")
    assert None not in ranges(hub)


def test_a_part_goes_on_after_a_fault(hub, content):
    hub.cdn.fail("a.parquet", cut(1000), as_is, status(503), as_is, cut(100))
    assert_trains_as_on_whole_files(hub)
    assert ranges(hub)[1] == f"bytes={len(content) - 65536 + 1000}-{len(content) - 1}"


def test_a_server_without_ranges_sends_the_file_once(hub, content):
    hub.cdn.serves_ranges = False
    assert_trains_as_on_whole_files(hub)
    assert ranges(hub)[1:] == [None]


@pytest.mark.parametrize(
    ("group_rows", "setting"),
    [(2, "data.window_bytes=16384"), (6000, "data.window_bytes=4096"), (40, "data.cache_gb=0.004")],
)
def test_tiny_or_huge_row_groups_or_a_small_cache_take_one_request(hub, group_rows, setting):
    hub.push("datasets", "acme/corpus", {"a.parquet": parquet("a.parquet", group_rows=group_rows)})
    assert_trains_as_on_whole_files(hub, setting)
    assert ranges(hub).count(None) == 1


def test_a_cache_that_cannot_be_written_takes_no_parts(hub, content, monkeypatch):
    Path("file").touch()
    monkeypatch.setenv("INGOT_CACHE", "file/cache")
    ingot("train", *STREAM, REMOTE, "out=run")
    assert set(ranges(hub)) == {None}


def test_a_signed_url_is_downloaded_before_it_can_expire(hub, content):
    url = hub.cdn.serve("/signed.parquet", content)
    ingot("train", *STREAM, f"data.train={url}?signature=secret", "out=run")
    assert ranges(hub) == ["bytes=0-65535", None]


def test_damaged_parts_give_way_to_the_whole_file(hub, content):
    def zeroed(reply):
        is_chunk = reply.status == 206 and len(reply.body) < 10000
        return Reply(206, bytes(len(reply.body)), reply.headers) if is_chunk else reply

    hub.cdn.fail("a.parquet", *[zeroed] * 20)
    assert_trains_as_on_whole_files(hub)
    assert ranges(hub).count(None) == 1


def test_a_file_that_gets_a_new_date_is_not_read_by_its_old_footer(hub, content):
    def dated(day):
        date = {"Last-Modified": f"0{day} Jan 2024 00:00:00 GMT"}
        return lambda _: Reply(200, content, date)

    url = hub.cdn.serve("/dated.parquet", content)
    hub.cdn.fail("dated.parquet", dated(1), dated(2))
    assert "has changed" in refusal("train", *STREAM, f"data.train={url}", "out=run")


def test_a_file_that_is_cut_short_is_named(hub, content):
    hub.push("datasets", "acme/corpus", {"a.parquet": content[:-100]})
    assert "a.parquet: this file is damaged" in refusal("train", *STREAM, REMOTE, "out=run")


def test_a_stream_needs_fetch_to_run_offline_but_what_was_read_whole_does_not(
    hub, content, monkeypatch
):
    few = [*SMALL, "data={window_bytes: 4096, max_documents: 100}", REMOTE]
    ingot("train", *few, "out=online")
    ingot("train", *STREAM, REMOTE, "out=streamed")
    with monkeypatch.context() as patch:
        patch.setenv("HF_HUB_OFFLINE", "1")
        ingot("train", *few, "out=offline")
        assert "ingot fetch" in refusal("train", *STREAM, REMOTE, "out=refused")
    ingot("fetch", *STREAM, REMOTE)
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    ingot("train", *STREAM, REMOTE, "out=fetched")
    assert weights("offline") == weights("online")
    assert weights("fetched") == weights("streamed")
