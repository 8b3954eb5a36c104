"""Writes comparisons as Markdown and as JSON."""

import json
import statistics
import textwrap
from dataclasses import asdict, dataclass

from bench.commands import spread
from bench.measure import HOPELESS_SLOWDOWN, KEPT_PAGES
from bench.results import Comparison

RATIOS = ("speed_ratio", "kept_pages_speed_ratio", "memory_ratio", "memory_ratio_to_leanest")


@dataclass(frozen=True)
class Report:
    device: str
    processor: str
    threads: int
    versions: dict[str, str]
    modes: list[str]
    comparisons: list[Comparison]

    def as_json(self) -> str:
        report = asdict(self)
        for entry, comparison in zip(report["comparisons"], self.comparisons, strict=True):
            entry["fastest_mode"] = comparison.fastest_pytorch.mode
            for name in RATIOS:
                entry[name] = getattr(comparison, name)
        return json.dumps(report, indent=2) + "\n"

    def as_markdown(self) -> str:
        versions = ", ".join(f"{name} {version}" for name, version in self.versions.items())
        parts = [
            f"{self.processor}, {self.threads} threads; {versions}",
            _table([_summary_row(comparison) for comparison in self.comparisons]),
            "Every run, as tokens/s and peak MB:",
            _table([self._runs_row(comparison) for comparison in self.comparisons]),
            textwrap.fill(" ".join(self._notes()), width=100),
        ]
        if paired := [_paired_row(each) for each in self.comparisons if each.paired_ratios]:
            parts += ["Speed ÷ fastest, in short alternating turns:", _table(paired)]
        return "\n\n".join(parts)

    def _runs_row(self, comparison: Comparison) -> dict[str, str]:
        row = {"shape": comparison.shape, "steps": f"{comparison.warmup} + {comparison.steps}"}
        for name, ingot in zip(("ingot before", "ingot after"), comparison.ingot_runs, strict=True):
            row[name] = _cell(ingot.tokens_per_second, ingot.peak_memory_bytes)
        row |= dict.fromkeys(self.modes, "dropped")
        for run in comparison.pytorch_runs:
            row[run.mode] = _cell(run.tokens_per_second, run.peak_memory_bytes)
        return row

    def _notes(self) -> list[str]:
        memory = "process's peak resident size" if self.device == "cpu" else "GPU allocator's peak"
        notes = [
            f"Speed is that of the median step after the warm-up, and memory is the {memory}.",
            "ingot runs before and after PyTorch, and its worse figures count.",
        ]
        if any(comparison.kept_pages_runs for comparison in self.comparisons):
            settings = " ".join(f"{name}={value}" for name, value in KEPT_PAGES.items())
            notes.append(f"PyTorch keeps its pages under {settings}.")
        if any(comparison.dropped_modes for comparison in self.comparisons):
            notes += [
                f"A mode is dropped when eager autocast takes over {HOPELESS_SLOWDOWN} times as",
                "long as eager fp32; it then counts for neither speed nor memory.",
            ]
        runs = [run for comparison in self.comparisons for run in comparison.pytorch_runs]
        if any(run.compiled_afresh for run in runs):
            notes.append("torch.compile's cache did not work, so its memory includes compiling.")
        elif any(run.mode.startswith("compile") for run in runs):
            notes.append("Compiled modes start from a warm cache: their memory excludes compiling.")
        return notes


def _summary_row(comparison: Comparison) -> dict[str, str]:
    ingot, pytorch = comparison.slowest_ingot, comparison.fastest_pytorch
    kept_pages = {}
    if kept := comparison.fastest_with_kept_pages:
        kept_pages = {
            "keeping its pages": f"{kept.tokens_per_second:,.0f} ({kept.mode})",
            "speed ÷ that": f"{comparison.kept_pages_speed_ratio:.2f}",
        }
    return {
        "shape": comparison.shape,
        "ingot tokens/s": f"{ingot.tokens_per_second:,.0f} ({ingot.precision})",
        "fastest PyTorch": f"{pytorch.tokens_per_second:,.0f} ({pytorch.mode})",
        "speed ÷ fastest": f"{comparison.speed_ratio:.2f}",
        **kept_pages,
        "memory ÷ fastest": f"{comparison.memory_ratio:.2f}",
        "memory ÷ leanest": f"{comparison.memory_ratio_to_leanest:.2f}",
        "FLOP rate ÷ best product": f"{ingot.flops_per_second / ingot.gemm_flops_per_second:.2f}",
        "first step": f"{comparison.first_step_seconds:.2f} s",
    }


def _paired_row(comparison: Comparison) -> dict[str, str]:
    ratios, kept = comparison.paired_ratios, comparison.kept_pages_paired_ratios
    return {
        "shape": comparison.shape,
        "rounds": str(len(ratios)),
        "median": f"{statistics.median(ratios):.2f}",
        "range": f"{min(ratios):.2f} to {max(ratios):.2f}",
    } | ({"with kept pages": spread(kept)} if kept else {})


def _cell(tokens_per_second: float, memory_bytes: int) -> str:
    return f"{tokens_per_second:,.0f} / {memory_bytes / 1e6:,.0f}"


def _table(rows: list[dict[str, str]]) -> str:
    widths = {name: max(len(name), *(len(row[name]) for row in rows)) for name in rows[0]}
    header = {name: name for name in widths}
    rule = {name: "-" * width for name, width in widths.items()}
    return "\n".join(
        "| " + " | ".join(row[name].ljust(width) for name, width in widths.items()) + " |"
        for row in (header, rule, *rows)
    )
