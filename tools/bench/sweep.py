"""Times torch.compile on cases that are drawn from a seed, so that none can be tuned to.

Tune on some seeds, and report on one that was first drawn after the last change. The floor is the
time to move a case's bytes at the rate of a large copy or, if that is longer, to do its matmuls at
the rate of a large one. Both rates are measured in the same run.
"""

import argparse

import contest
import sweep_cases
import sweep_matmuls


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--count", type=int, help="150 cases, or 40 matmul shapes, by default")
    parser.add_argument(
        "--families", nargs="+", choices=sweep_cases.FAMILIES, metavar="FAMILY", help="draw these"
    )
    parser.add_argument(
        "--matmuls",
        action="store_true",
        help="draw the matmuls of real models, plain and with an epilogue; eager mode is cuBLAS",
    )
    contest.add_arguments(parser)
    options = parser.parse_args()
    if options.peers is None:
        options.peers = [] if options.matmuls else ["inductor"]
    if options.matmuls:
        cases = sweep_matmuls.draw(options.seed, options.count or 40)
    else:
        cases = sweep_cases.draw(options.seed, options.count or 150, options.families)
    settings = {"library_matmuls": False} if options.matmuls else None
    contest.run(cases, options, lambda result: result.family, settings)


if __name__ == "__main__":
    main()
