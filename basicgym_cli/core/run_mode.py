"""How an env, a policy or a base may be run."""

from dataclasses import dataclass


@dataclass(frozen=True)
class RunMode:
    """The defaults describe compiled code. `a & b` is the mode that suits both."""

    # None: any grouping of lanes gives the same bits, and stepping a finished lane is harmless.
    # A number: it gets fixed batches of at most that many episodes, and only running lanes.
    batch_limit: int | None = None
    thread_safe: bool = True  # threads may share it; otherwise workers are processes
    keeps_instances: bool = False  # holds a Python object per lane, which is slow to build and step
    lane_values: int = 0  # numbers that it works on per lane, so that batches can fit the cache
    most_instances: int | None = None  # that fit in memory at once, if they are large
    builds_slowly: bool = False  # by the clock, so it may decide nothing that changes a row

    @property
    def batch_invariant(self) -> bool:
        return self.batch_limit is None

    def __and__(self, other: RunMode) -> RunMode:
        return RunMode(
            min(filter(None, [self.batch_limit, other.batch_limit]), default=None),
            self.thread_safe and other.thread_safe,
            self.keeps_instances or other.keeps_instances,
            max(self.lane_values, other.lane_values),
            min(filter(None, [self.most_instances, other.most_instances]), default=None),
            self.builds_slowly or other.builds_slowly,
        )


COMPILED = RunMode()
# Python code that works on arrays, and on one sample at a time. The limits define its data.
ON_ARRAYS = RunMode(batch_limit=1024, thread_safe=False)
PER_SAMPLE_LANES = 64
PER_SAMPLE = RunMode(batch_limit=PER_SAMPLE_LANES, thread_safe=False)
