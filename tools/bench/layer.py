"""Times the Qwen3 decode layer beside its PyTorch baselines, in one run on one GPU."""

import argparse
import importlib
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import tilewright as tw
import torch


def show_kernels(step: Callable[[], Any]) -> None:
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        step()
        torch.cuda.synchronize()
    events = [e for e in profile.events() if e.device_type == torch.autograd.DeviceType.CUDA]
    origin = min(event.time_range.start for event in events)
    for event in sorted(events, key=lambda event: event.time_range.start):
        start, end = event.time_range.start - origin, event.time_range.end - origin
        print(f"    {event.name:<24}{start:7.1f} to {end:7.1f} us")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds reference.py and kernels/")
    parser.add_argument("--autotune", action="store_true", help="autotune the baselines")
    parser.add_argument("--profile", action="store_true", help="show when each kernel runs")
    options = parser.parse_args()
    if not (options.folder / "reference.py").is_file():
        parser.error(f"there is no reference.py in {options.folder}")
    if not torch.cuda.is_available():
        parser.error("this needs a CUDA GPU")
    sys.path.append(str(options.folder))
    reference = importlib.import_module("reference")
    kernels = {path.stem: tw.load(path) for path in (options.folder / "kernels").glob("*.pto")}

    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}")
    for name, lengths in reference.LENGTHS.items():
        inputs = reference.make_inputs(lengths, "cuda")
        want = reference.expected(inputs)
        with tw.Program() as layer:
            reference.launch_layer(kernels, inputs, tw.empty)
        layer()
        errors = {"tilewright": reference.error(inputs.out, want)}
        if not errors["tilewright"] < reference.TOLERANCE:
            sys.exit(f"error: the {name} result is wrong, by {errors['tilewright']}")
        steps: dict[str, Callable[[], Any]] = {"tilewright": layer}
        for label, step in reference.baselines(inputs, options.autotune).items():
            errors[label] = reference.error(step(), want)
            steps[label] = reference.as_graph(step)

        times = {label: reference.microseconds(step) for label, step in steps.items()}
        fastest = min(time for label, time in times.items() if label != "tilewright")
        print(f"{name}: floor {reference.floor_microseconds(lengths):.0f} us")
        for label, time in times.items():
            print(f"  {label:<16}{time:6.0f} us {time / fastest:5.2f}x   error {errors[label]:.4f}")
        if options.profile:
            show_kernels(layer)


if __name__ == "__main__":
    main()
