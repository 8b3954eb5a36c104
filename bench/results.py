"""The measurements of one shape, and the ratios that follow from them."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class IngotRun:
    """The output of `ingot bench --json`."""

    tokens_per_second: float
    flops_per_second: float
    gemm_flops_per_second: float
    peak_memory_bytes: int
    first_step_seconds: float
    precision: str
    threads: int
    step_seconds: float


@dataclass(frozen=True)
class PytorchRun:
    mode: str
    tokens_per_second: float
    peak_memory_bytes: int
    step_seconds: list[float]
    compiled_afresh: bool  # If so, the peak memory includes the compiler's.


@dataclass(frozen=True)
class Comparison:
    shape: str
    warmup: int
    steps: int
    ingot_runs: list[IngotRun]
    pytorch_runs: list[PytorchRun]
    dropped_modes: list[str]
    paired_ratios: list[float] = field(default_factory=list)  # Against the fastest mode.
    kept_pages_runs: list[PytorchRun] = field(default_factory=list)  # Only on a CPU.
    kept_pages_paired_ratios: list[float] = field(default_factory=list)

    @property
    def slowest_ingot(self) -> IngotRun:
        return min(self.ingot_runs, key=lambda run: run.tokens_per_second)

    @property
    def ingot_memory_bytes(self) -> int:
        return max(run.peak_memory_bytes for run in self.ingot_runs)

    @property
    def first_step_seconds(self) -> float:
        return max(run.first_step_seconds for run in self.ingot_runs)

    @property
    def fastest_pytorch(self) -> PytorchRun:
        return max(self.pytorch_runs, key=lambda run: run.tokens_per_second)

    @property
    def speed_ratio(self) -> float:
        return self.slowest_ingot.tokens_per_second / self.fastest_pytorch.tokens_per_second

    @property
    def fastest_with_kept_pages(self) -> PytorchRun | None:
        return max(self.kept_pages_runs, key=lambda run: run.tokens_per_second, default=None)

    @property
    def kept_pages_speed_ratio(self) -> float | None:
        fastest = self.fastest_with_kept_pages
        return self.slowest_ingot.tokens_per_second / fastest.tokens_per_second if fastest else None

    @property
    def memory_ratio(self) -> float:
        return self.ingot_memory_bytes / self.fastest_pytorch.peak_memory_bytes

    @property
    def memory_ratio_to_leanest(self) -> float:
        return self.ingot_memory_bytes / min(run.peak_memory_bytes for run in self.pytorch_runs)
