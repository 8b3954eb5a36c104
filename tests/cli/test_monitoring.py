"""The report and the loggers, read back with the tools that users read them with."""

import csv
import json
import os
import re
import shutil
import signal
import struct
import subprocess
import sys
import time
from pathlib import Path

import pytest
import yaml
from harness import BINARY, SMALL, ingot, metrics, refusal
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from wandb.proto.wandb_internal_pb2 import Record

WANDB = ["log.wandb.mode=offline", f"log.wandb.python={sys.executable}", "log.timeout=300"]
ENDLESS = ["train.steps=1M", "checkpoint.every=1M"]


@pytest.fixture
def run(book, tmp_path, monkeypatch):
    """The arguments of a small run in ./run, away from the user's own wandb settings."""
    for name in [name for name in os.environ if name.startswith("WANDB_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("WANDB_MODE", "offline")
    for name in ("WANDB_CONFIG_DIR", "WANDB_CACHE_DIR"):
        monkeypatch.setenv(name, str(tmp_path / "home"))
    return ["train", *SMALL, f"data.train={book}", "out=run", "checkpoint.every=4", "eval.every=6"]


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def lose_checkpoint(step):
    """As if the run had been killed just before it was saved."""
    shutil.rmtree(f"run/checkpoints/step-{step}")


def page_data(path):
    page = Path(path).read_text(encoding="utf-8")
    return json.loads(re.search(r'type="application/json">([^<]*)', page)[1])


def leveldb_entries(data, block=32768, header=7):
    """A .wandb file is a LevelDB log after a header; the client has no reader in Python."""
    at, entry = header, b""
    while at + header <= len(data):
        _, length, kind = struct.unpack_from("<IHB", data, at)
        at += header + length
        entry += data[at - length : at]
        if kind in (1, 4):  # whole, or the last part
            yield entry
            entry = b""
        if -at % block < header:
            at += -at % block


def wandb_records(kind):
    """The records of one kind that `wandb sync` would send, from all of the run's sessions."""
    found = []
    for path in sorted(Path("run/wandb").glob("offline-run-*/*.wandb")):
        records = map(Record.FromString, leveldb_entries(path.read_bytes()))
        found += [getattr(record, kind) for record in records if record.HasField(kind)]
    return found


def as_dict(items):
    return {item.key or ".".join(item.nested_key): json.loads(item.value_json) for item in items}


def wandb_history(key):
    return [as_dict(row.item).get(key) for row in wandb_records("history")]


def fake_client(monkeypatch, source):
    Path("fake").mkdir()
    Path("fake/wandb.py").write_text(source)
    monkeypatch.setenv("PYTHONPATH", str(Path("fake").absolute()))


def is_running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", pid], capture_output=True, check=False)
    return state.stdout.strip()[:1] not in (b"", b"Z")


def test_files_hold_each_step_once_after_a_resume(run):
    run += ["log.tensor_stats=3", "log.tensorboard=true"]
    ingot(*run, "train.stop_at=7", status=75)
    lose_checkpoint(7)
    ingot(*run, "log.csv=true")
    lines = metrics("run")
    steps = list(range(1, 13))

    with Path("run/metrics.csv").open(newline="") as file:
        rows = [
            {key: float(cell) for key, cell in row.items() if cell} for row in csv.DictReader(file)
        ]
    assert rows == lines

    series = page_data("run/report.html")["runs"][0]["series"]
    assert series["loss"]["rows"][::2] == steps
    for key in ("loss", "seconds", "flops"):
        assert series[key]["rows"][1::2] == pytest.approx(metrics("run", key))

    events = EventAccumulator("run/tensorboard", {"histograms": 0}, purge_orphaned_data=False)
    events.Reload()
    for key in lines[-1].keys() - {"step"}:
        wanted = [(line["step"], pytest.approx(line[key])) for line in lines if key in line]
        assert [(event.step, event.value) for event in events.Scalars(key)] == wanted
    [config] = events.Tensors("config")
    written = yaml.safe_load(Path("run/config.yaml").read_text())
    assert yaml.safe_load(config.tensor_proto.string_val[0]) == written

    stats = list(map(json.loads, Path("run/tensor_stats.jsonl").read_text().splitlines()))
    for part in ("weight", "grad"):
        histograms = events.Histograms(f"{part}/{stats[-1]['name']}")
        assert [event.step for event in histograms] == [3, 6, 9, 12]
        got, wanted = histograms[-1].histogram_value, stats[-1][part]
        assert (got.min, got.bucket_limit[-1]) == (wanted["min"], wanted["max"])
        assert got.bucket == wanted["histogram"]


def test_wandb_goes_on_as_the_same_run_and_gets_each_step_once(run):
    run += [*WANDB, "log.wandb.project=p", "log.wandb.group=g", "log.wandb.tags=[a, b c]"]
    ingot(*run, "train.stop_at=7", status=75)
    lose_checkpoint(7)
    assert "log.wandb" not in ingot(*run, "log.wandb.checkpoints=true").stderr

    first, *_, last = wandb_records("run")
    assert first.run_id == last.run_id
    assert (last.project, last.run_group, last.display_name) == ("p", "g", "run")
    assert list(last.tags) == ["a", "b c"]
    config = as_dict(last.config.update)
    assert config["train"]["steps"] == 12
    assert config["machine"]
    assert wandb_history("_step") == list(range(1, 13))
    assert wandb_history("loss") == metrics("run", "loss")
    summary = as_dict(item for record in wandb_records("summary") for item in record.update)
    assert summary["lowest_loss"] == min(metrics("run", "loss"))
    uploads = wandb_records("artifact")
    assert [json.loads(upload.metadata)["step"] for upload in uploads] == [8, 12]
    folder = Path("run/checkpoints/step-12")
    saved = {str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file()}
    assert {entry.path for entry in uploads[-1].manifest.contents} == saved

    ingot(*run, "--restart", "train.steps=2")
    assert wandb_history("_step") == [1, 2]
    assert wandb_records("run")[0].run_id != first.run_id


def test_wandb_gets_the_last_lines_after_ctrl_c(run):
    command = [BINARY, *run, *WANDB, *ENDLESS, "eval.every=1M", "log.every=50"]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL, process_group=0) as trainer:
        try:
            wait_for(lambda: any(Path("run/wandb").glob("offline-run-*/*.wandb")))
        finally:
            os.killpg(trainer.pid, signal.SIGINT)
    assert trainer.returncode == 75
    assert wandb_history("_step") == metrics("run", "step")


SERVER_HAS_FIVE_STEPS = """
from unittest.mock import Mock
Settings = teardown = Mock()
def log(line, step, commit):
    with open("sent", "a") as file:
        print(step, file=file)
def init(**options):
    return Mock(offline=False, disabled=False, step=6, url="ADDRESS", log=log)
"""


def test_online_wandb_is_sent_the_steps_that_it_lacks(run, monkeypatch):
    fake_client(monkeypatch, SERVER_HAS_FIVE_STEPS)
    assert "Weights & Biases: ADDRESS" in ingot(*run, *WANDB).stderr
    assert list(map(int, Path("sent").read_text().split())) == list(range(6, 13))


def test_a_missing_wandb_client_warns_with_the_fix(run, monkeypatch):
    fake_client(monkeypatch, "raise ModuleNotFoundError(\"No module named 'wandb'\")")
    assert ingot(*run, *WANDB).stderr.count("pip install wandb") == 1
    assert metrics("run", "step")[-1] == 12


def test_a_hung_wandb_client_neither_stops_a_run_nor_outlives_a_killed_one(run, monkeypatch):
    fake_client(monkeypatch, "import os, time\nos.mkdir(f'pid-{os.getpid()}')\ntime.sleep(600)")
    with subprocess.Popen([BINARY, *run, *WANDB, *ENDLESS], stderr=subprocess.DEVNULL) as trainer:
        try:
            wait_for(lambda: any(Path().glob("pid-*")))
        finally:
            trainer.kill()
    [orphan] = [path.name.removeprefix("pid-") for path in Path().glob("pid-*")]
    assert "log.timeout" in ingot(*run, *WANDB, "log.timeout=0.1").stderr
    assert metrics("run", "step")[-1] == 12
    wait_for(lambda: not is_running(orphan))


def write_run(folder, config, **more):
    """Each of `more` is a metric, as a function of the step."""
    Path(folder).mkdir(parents=True)
    Path(folder, "config.yaml").write_text(yaml.safe_dump(config))
    lines = [{"step": step, "tokens": 10 * step, "loss": 1 / step, "<b>": 1} for step in (1, 2, 8)]
    lines = [line | {key: value(line["step"]) for key, value in more.items()} for line in lines]
    Path(folder, "metrics.jsonl").write_text("\n".join(map(json.dumps, lines)))


def in_browser(view):
    """The elements of ./report.html once its script has run."""
    browser = shutil.which("chromium") or shutil.which("google-chrome")
    if browser is None:
        pytest.skip("neither chromium nor google-chrome is on PATH")
    flags = ["--headless", "--no-sandbox", f"--user-data-dir={Path.cwd()}/profile", "--dump-dom"]
    offline = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]
    address = f"{Path('report.html').absolute().as_uri()}#{view}"
    done = subprocess.run([browser, *flags, *offline, address], capture_output=True, check=True)
    return done.stdout.decode().split('<script id="data"')[0].replace(' class=""', "")


def test_report_writes_into_one_run_and_beside_several():
    for name in ("a", "lr=2"):
        write_run(name, {})
    assert ingot("report", "a").stdout == "a/report.html\n"
    assert ingot("report", "a", "lr=2").stdout == "report.html\n"
    ingot("report", "lr=2", "a", "--out", "new/both.html")
    assert [Path(run["path"]).name for run in page_data("new/both.html")["runs"]] == ["lr=2", "a"]
    assert not re.search(r"https?:|\b(src|href)=", Path("report.html").read_text(encoding="utf-8"))
    assert "lr=…: no such folder" in refusal("report", "a", "lr=3")


def test_a_browser_draws_the_page_and_shows_users_text_as_text():
    write_run("x/<i>", {"optim": {"lr": 1, "eps": 2}})
    write_run("y/<i>", {"optim": {"lr": "</script><u>", "eps": 2}})
    ingot("report", "x/<i>", "y/<i>")
    shown = in_browser("axis=tokens&added=<b>&logY=loss")

    assert len(re.findall(r"<canvas[^>]* width=", shown)) == 7
    assert not re.search("<[biu]>", re.sub('"[^"]*"', "", shown))
    assert "x/&lt;i&gt;</label></th><td>8</td><td>0.125</td>" in shown
    differences = shown.split("Settings that differ")[1].split("</table>")[0]
    assert "<th>optim.lr</th><td>1</td><td>&lt;/script&gt;&lt;u&gt;</td>" in differences
    assert "optim.eps" not in differences


# A canvas keeps no points, so this puts those of each plot into its element.
SHOW_POINTS = """<script>
paintAgainstWidth = (canvas, widths, lines) => {
  canvas.textContent = JSON.stringify(lines.map((line) => line.points));
};
draw();
</script>"""


def test_the_coordinate_check_averages_the_shown_seeds_at_shared_steps():
    for name, width, base, size in [
        ("a", 64, 64, lambda step: step),
        ("seed", 64, 64, lambda step: 3 * step),
        ("hidden", 64, 64, lambda step: 100),
        ("wide", 128, 64, lambda step: 5 * step),
        ("plain", 128, None, lambda step: None if step == 2 else 7 * step),
    ]:
        model = {"hidden_size": width, "mup": {"base_width": base}}
        write_run(name, {"model": model}, **{"act/mlp": size})
    write_run("unmeasured", {"model": {"hidden_size": 256}})
    ingot("report", "a", "seed", "hidden", "wide", "plain", "unmeasured")
    with Path("report.html").open("a") as page:
        page.write(SHOW_POINTS)
    charts, check, _ = re.split('<section id="(?:coordinates|config)"', in_browser("hidden=hidden"))

    assert ">MLP mean |x|</h2>" in charts
    assert "hidden" not in check.split(">")[0]
    assert re.findall("</span>([^<]+)</span>", check) == ["step 1", "step 8", "muP", "without muP"]
    lines = json.loads(re.search('"MLP[^>]*>([^<]*)</canvas>', check)[1])
    assert lines == [[[64, 2], [128, 5]], [[64, 16], [128, 40]], [[128, 7]], [[128, 56]]]
