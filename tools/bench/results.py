"""What was measured of each case, and the figures over all of them."""

import json
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from statistics import geometric_mean
from typing import Any

OURS, EAGER = "tilewright", "eager"
#: Cases that move more bytes than this are held to their floor.
LARGE = 100e6
#: A case that has less of a peer's speed than this is listed.
SLOW = 0.9


@dataclass
class Result:
    name: str
    family: str
    #: The fewest bytes that a step moves.
    bytes: int = 0
    #: Microseconds to move them at a copy's rate, and for its matmuls at a large one's.
    memory_floor: float = 0
    matmul_floor: float = 0
    #: By contender: microseconds for a step.
    times: dict[str, float] = field(default_factory=dict)
    #: By contender: seconds for the first step, by the clock and of CPU time over all threads.
    compiles: dict[str, tuple[float, float]] = field(default_factory=dict)
    #: By contender: why it failed, or how it is wrong.
    faults: dict[str, str] = field(default_factory=dict)
    #: As `tw.explain` gives them: our kernels, their segments, and the ops left to PyTorch.
    grids: int = 0
    segments: list[dict[str, Any]] = field(default_factory=list)
    fallbacks: list[str] = field(default_factory=list)

    @property
    def floor(self) -> float:
        return max(self.memory_floor, self.matmul_floor)

    def speed(self, peer: str) -> float:
        return self.times[peer] / self.times[OURS]

    def to_json(self) -> str:
        return json.dumps(asdict(self))

    def __str__(self) -> str:
        parts = [f"{self.name:<58}"]
        if OURS in self.times:
            parts.append(f"{self.times[OURS]:8.1f} us {self.times[OURS] / self.floor:6.2f} floors")
            parts += [f"{self.speed(peer):5.2f}x {peer}" for peer in self.times if peer != OURS]
            parts.append(f"kernels: {self.grids}")
        if self.fallbacks:
            parts.append(f"fallbacks: {', '.join(dict.fromkeys(self.fallbacks))}")
        parts += [f"FAULT of {who}: {fault[:300]!r}" for who, fault in self.faults.items()]
        return "  ".join(parts)


def read(path: Path) -> list[Result]:
    return [Result(**json.loads(line)) for line in path.read_text().splitlines()]


def _speeds(results: Sequence[Result], peers: Sequence[str]) -> str:
    parts = []
    for peer in peers:
        if speeds := [each.speed(peer) for each in results if peer in each.times]:
            parts.append(f"{geometric_mean(speeds):5.2f}x {peer} (at worst {min(speeds):.2f}x)")
    return f"{len(results):4} cases  {'  '.join(parts)}"


def summarise(results: Sequence[Result], group: Callable[[Result], str]) -> None:
    """Prints geometric means, for each group and over all."""
    timed = [each for each in results if OURS in each.times]
    peers = list(dict.fromkeys(peer for each in timed for peer in each.times if peer != OURS))

    def least_speed(result: Result) -> float:
        return min(result.speed(peer) for peer in peers if peer in result.times)

    slow = sorted((each for each in timed if least_speed(each) < SLOW), key=least_speed)
    print(f"\n{len(slow)} cases have under {SLOW}x of a peer's speed", *slow, sep="\n  ")
    faulty = [each for each in results if each.faults]
    print(f"{len(faulty)} cases have faults", *faulty, sep="\n  ")
    print(f"{sum(bool(each.fallbacks) for each in timed)} cases have fallbacks\n")
    for name in sorted(set(map(group, timed))):
        print(f"{name:<22}{_speeds([each for each in timed if group(each) == name], peers)}")
    print(f"{'all':<22}{_speeds(timed, peers)}")
    if large := [each for each in timed if each.bytes > LARGE]:
        over_floor = geometric_mean(each.times[OURS] / each.floor for each in large)
        over_bytes = geometric_mean(each.times[OURS] / each.memory_floor for each in large)
        print(
            f"{len(large)} cases move over {LARGE / 1e6:.0f} MB, and take {over_floor:.2f}x their"
            f" floor, or {over_bytes:.2f}x that of their bytes alone"
        )
    compilers = list(dict.fromkeys(name for each in timed for name in each.compiles))
    by_all = [each for each in timed if len(each.compiles) == len(compilers)]
    for name in compilers:
        clock, cpu = (sum(each.compiles[name][n] for each in by_all) for n in range(2))
        print(f"{len(by_all)} cold compiles with {name}: {clock:.1f} s, {cpu:.1f} s of CPU time")
