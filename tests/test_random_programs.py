"""Random programs agree with NumPy, whatever the optimiser does to them.

For more of them, run this file: `JAX_PLATFORMS=keel python tests/test_random_programs.py 20000`.
KEEL_CODE_TIER chooses the code generator.
"""

import argparse
import os
import subprocess
import sys

import pytest

from random_programs.check import check
from random_programs.long_reductions import check_long_reduction

SEEDS_PER_TEST = 25


@pytest.mark.parametrize("first", range(0, 200, SEEDS_PER_TEST))
def test_random_programs_agree_with_numpy(first):
    for seed in range(first, first + SEEDS_PER_TEST):
        problem = check(seed, explain=True)
        assert not problem, f"seed {seed}: {problem}"


@pytest.mark.parametrize("first", range(0, 100, SEEDS_PER_TEST))
def test_long_reductions_are_accurate(first):
    for seed in range(first, first + SEEDS_PER_TEST):
        problem = check_long_reduction(seed)
        assert not problem, f"seed {seed}: {problem}"


@pytest.mark.parametrize("tier", ["quick", "optimized"])
@pytest.mark.parametrize("kind", [[], ["--long"]], ids=["exact", "long"])
def test_each_tier_agrees_by_itself(tier, kind):
    command = [sys.executable, __file__, "30", "--first", "1000", *kind]
    done = subprocess.run(command, env=os.environ | {"KEEL_CODE_TIER": tier}, capture_output=True)
    assert done.stdout == b"30 of 30 programs agree\n", done.stderr


def main():
    parser = argparse.ArgumentParser(description="Compares random programs with NumPy.")
    parser.add_argument("count", type=int, help="with 1, a wrong program is cut down and printed")
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--long", action="store_true", help="long reductions, with a tolerance")
    args = parser.parse_args()
    failures = 0
    for seed in range(args.first, args.first + args.count):
        print(f"seed {seed}", end="\r", file=sys.stderr)  # What is left after a crash.
        try:
            problem = (
                check_long_reduction(seed) if args.long else check(seed, explain=args.count == 1)
            )
        except RuntimeError as error:
            problem = str(error)
        if problem:
            failures += 1
            print(f"seed {seed}: {problem}", flush=True)
    print(f"{args.count - failures} of {args.count} programs agree")
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
