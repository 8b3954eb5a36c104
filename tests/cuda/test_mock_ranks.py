"""Streams and NCCL on the mock GPU: the order of the calls, and nothing of the numbers."""

import json
from collections import Counter, defaultdict

import pytest
from test_mock_gpu import MODEL, TRAIN

BF16 = "9"  # NCCL's number for it
SUMS = {"all-reduce", "reduce-scatter", "reduce"}


def lines_of(log, kind):
    return [line.split()[1:] for line in log.splitlines() if line.startswith(kind + " ")]


def assert_streams_are_in_step(log):
    """Work on a side stream follows all earlier products, and is joined before the host waits."""
    knows = defaultdict(Counter)  # for a stream or an event: how much of each stream precedes it
    for kind, *words in map(str.split, log.splitlines()):
        if kind == "product":
            knows["0"]["0"] += 1
        elif kind == "mark":
            knows[words[1]] = knows[words[0]].copy()
        elif kind == "hold":
            knows[words[0]] |= knows[words[1]]
        elif kind in ("nccl", "download") and (stream := words[0]) != "0":
            assert knows[stream]["0"] == knows["0"]["0"]
            knows[stream][stream] += 1
        elif kind == "wait" and words == ["0"]:
            assert all(knows["0"][name] == known[name] for name, known in list(knows.items()))


def assert_members_agree(logs):
    """On a real GPU, anything else is a deadlock."""
    collectives = defaultdict(lambda: defaultdict(list))
    parcels = {"send": defaultdict(list), "receive": defaultdict(list)}
    for _, group, member, call, count, kind, peer in lines_of("".join(logs), "nccl"):
        if call in parcels:
            route = (member, peer) if call == "send" else (peer, member)
            parcels[call][group, route].append((count, kind))
        else:
            assert call not in SUMS or kind != BF16
            collectives[group][member].append((call, count, kind, peer))
    assert parcels["send"] == parcels["receive"]
    for members in collectives.values():
        _, size, *_ = members["0"][0]
        assert list(members.values()) == [members["0"]] * int(size)


@pytest.mark.parametrize(
    ("ranks", "settings", "calls"),
    [
        (4, "parallel.shard=2 optim.name=muon", "all-reduce reduce-scatter broadcast send"),
        (3, "parallel.shard=3 parallel.reduce=micro train.micro_batch=1", "reduce broadcast"),
        (2, "parallel.tensor=2 train.precision=bf16 optim.offload=true", "send all-gather"),
        (2, "parallel.tensor=2 parallel.tensor_chunks=2", "all-gather"),
    ],
)
def test_all_members_make_the_same_calls_beside_the_arithmetic(
    on_gpu, tmp_path, ranks, settings, calls
):
    on_gpu(
        "bench", *MODEL, "train.kernels=fused", "--steps", 1, "--ranks", ranks, *settings.split()
    )
    logs = [(tmp_path / f"gpu.log{rank}").read_text() for rank in range(ranks)]
    aside = {words[3] for words in lines_of(logs[0], "nccl") if words[0] != "0"}
    assert aside >= set(calls.split())
    offloads = any(stream != "0" for stream, _ in lines_of(logs[0], "download"))
    assert offloads == ("offload" in settings)
    assert_members_agree(logs)
    for log in logs:
        assert_streams_are_in_step(log)


def test_a_sharded_run_resumes_on_ranks_that_share_a_gpu_and_do_without_nccl(on_gpu, tmp_path):
    command = [*TRAIN, "train.kernels=fused", "--ranks", 2, "parallel.shard=2"]
    on_gpu(*command, "train.stop_at=2", status=75)
    first = (tmp_path / "gpu.log0").read_text()
    checkpoint = sum(int(size) for stream, size in lines_of(first, "download") if stream != "0")
    files = (tmp_path / "run/checkpoints/step-2").glob("*-1.safetensors")
    assert checkpoint > 0.9 * sum(file.stat().st_size for file in files) > 0

    assert "share a GPU" in on_gpu(*command, MOCK_CUDA_SHARED=1).stderr
    assert lines_of((tmp_path / "gpu.log0").read_text(), "nccl") == []
    plan = json.loads(on_gpu("plan", *command[1:], "--json").stdout)
    second = json.loads((tmp_path / "run/metrics.jsonl").read_text().splitlines()[-2])
    assert second["sent_bytes"] == pytest.approx(plan["layout"]["sent_bytes"], rel=0.01)


def test_a_collective_that_never_ends_is_named(on_gpu):
    command = [*TRAIN, "train.kernels=fused", "--ranks", 2, "parallel.start_timeout=4"]
    message = on_gpu(*command, status=1, MOCK_NCCL_STUCK=1).stderr
    assert message.count("error: ") == 1
    assert "timed out after 4 s in all-reduce, at step 1" in message
