"""Files as pyarrow, pandas and datasets write them. The unit tests hold the hand-made ones."""

import csv
import gzip
import json
from pathlib import Path

import datasets
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from harness import ingot, refusal

TEXTS = ['Grüße, "you"\nthere; 🙂', None, "", "a\tb\u2028c, and more than twelve bytes"]
IDS = [list((text or "").encode()) for text in TEXTS]
TURNS = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Yo"}]


def tokens(path, *keys, **options):
    done = ingot("tokenize", "--tokenizer", "bytes", path, *keys, **options)
    return [json.loads(line) for line in done.stdout.splitlines()]


def rows(path):
    done = ingot("inspect", f"data.train={path}", "data.valid=null", "train.seq_len=128", "--json")
    return done.stdout


def write_arrow(table, path, writer=pa.ipc.new_stream, **options):
    with writer(path, table.schema, options=pa.ipc.IpcWriteOptions(**options)) as sink:
        sink.write_table(table, max_chunksize=3)


@pytest.fixture
def folder():
    Path("data").mkdir()
    return Path("data")


def test_every_type_of_string_column_gives_the_same_text(folder):
    plain = pa.array(TEXTS)
    kinds = [pa.string(), pa.large_string(), pa.string_view(), pa.binary()]
    for number, column in enumerate([*map(plain.cast, kinds), plain.dictionary_encode()]):
        table = pa.table({"meta": [{"a": 1, "b": [2]}] * len(TEXTS), "text": column})
        pq.write_table(table, folder / f"{number}.parquet", row_group_size=3)
        write_arrow(table, folder / f"{number}-stream.arrow")
        write_arrow(table, folder / f"{number}-file.arrow", pa.ipc.new_file, compression="lz4")
    assert tokens(folder) == IDS * 15


def test_every_compression_gives_the_same_text(folder):
    table = pa.table({"text": TEXTS})
    for codec in ["none", "snappy", "gzip", "brotli", "lz4", "zstd"]:
        pq.write_table(table, folder / f"{codec}.parquet", compression=codec)
    encoding = {"use_dictionary": False, "column_encoding": "DELTA_BYTE_ARRAY"}
    pq.write_table(table, folder / "delta.parquet", data_page_version="2.0", **encoding)
    write_arrow(table, "plain.arrow")
    (folder / "a.parquet.gz").write_bytes(gzip.compress((folder / "none.parquet").read_bytes()))
    (folder / "a.arrow.zst").write_bytes(pa.compress(Path("plain.arrow").read_bytes(), "zstd"))
    assert tokens(folder) == IDS * 9


def test_what_datasets_and_pandas_save_gives_the_same_text(folder):
    dataset = datasets.Dataset.from_dict({"id": range(len(TEXTS)), "text": TEXTS})
    dataset.save_to_disk("saved", num_shards=2)
    assert tokens("saved") == IDS

    frame = dataset.to_pandas()
    for layout in ["columns", "index", "records", "split", "table"]:
        frame.to_json(folder / f"{layout}.json", orient=layout)
    frame.to_csv(folder / "a.csv")
    frame.to_csv(folder / "b.csv", sep=";", encoding="utf-16", quoting=csv.QUOTE_ALL)
    frame.to_csv(folder / "c.tsv.gz", sep="\t", lineterminator="\r\n")
    frame[["text"]].to_csv(folder / "d.csv", index=False)
    frame.to_parquet(folder / "a.parquet")
    dataset.to_json(folder / "lines.json")
    assert tokens(folder) == IDS * 11


def test_chats_are_the_same_in_every_format():
    datasets.Dataset.from_dict({"messages": [TURNS] * 9}).to_json("a.jsonl")
    datasets.Dataset.from_dict({"messages": [TURNS] * 9}).save_to_disk("saved")
    pq.write_table(pa.table({"messages": [json.dumps(TURNS)] * 9}), "strings.parquet")
    share_gpt = [{"from": "human", "value": "Hi"}, {"from": "gpt", "value": "Yo"}]
    pq.write_table(pa.table({"conversations": [share_gpt] * 9}), "share.parquet")
    clean = rows("a.jsonl")
    assert "Yo" in clean
    assert [rows(path) for path in ["saved", "strings.parquet", "share.parquet"]] == [clean] * 3


def test_a_broken_string_is_reported_with_its_row_or_skipped():
    pq.write_table(pa.table({"text": [b"a", b"\xff", b"c"]}), "a.parquet")
    done = ingot("tokenize", "--tokenizer", "bytes", "a.parquet", status=2)
    assert "a.parquet, row 2: byte 0 of a string (0xff) is not valid UTF-8" in done.stderr
    assert [ids for ids in tokens("a.parquet", "data.skip_bad_rows=true") if ids] == [[97], [99]]


def test_a_missing_column_lists_those_that_are_there():
    pq.write_table(pa.table({"id": [1], "content": ["a"]}), "a.parquet")
    message = refusal("tokenize", "--tokenizer", "bytes", "a.parquet")
    assert "id, content" in message
    assert "data.text_field" in message


def test_a_pipe_is_read_as_text():
    assert tokens("/dev/stdin", input="a\r\nb") == [[97, 10, 98]]
