#!/usr/bin/env python3
"""Runs the kernel suite under racegate: correct kernels pass, and each fault is found."""

import os
import subprocess
import sys
from pathlib import Path

sys.dont_write_bytecode = True
sys.path.insert(0, "testdata/harness")

from expectations import FINDINGS_STATUS, Twin, marked_lines  # noqa: E402
from gate import Verdicts, emulator, run_gate  # noqa: E402

FOLDER = Path("testdata/kernels")
REPEAT = int(os.environ.get("SCENARIO_REPEAT", "1"))
SCHEDULES = [("pool", 4), ("pool", 1), ("tbb", 4), ("tbb", 1)]

# The test, its source, its kernel, and the kind of finding.
FAULTS = [
    ("ActivationVectorTail", "activation.cc", "ActivationKernel", "race"),
    ("ChannelCombineMissingPadding", "channel_combine.cc", "ChannelCombineKernel", "race"),
    ("ConvolutionSharedScratch", "convolution.cc", "ConvolutionKernel", "race"),
    ("GemmMissingWait", "gemm.cc", "GemmFusedKernel", "race"),
    ("PoolingInPlace", "pooling.cc", "MaxPoolingKernel", "race"),
    ("TransposeOverlappingBlock", "transpose.cc", "TransposeKernel", "race"),
    ("HistogramInvertedLocks", "histogram.cc", "HistogramKernel", "lock-order"),
]

# Any two neighbours share as much, and no other pair's bytes may be added.
FACTS = {"ActivationVectorTail": ["768 bytes in common (64 runs of 12, 432 apart)"]}


def command(program, tests, scheduler, threads):
    flags = [f"--gtest_filter={tests}", f"--scheduler={scheduler}", f"--threads={threads}"]
    return [*emulator("aarch64"), str(FOLDER / program), *flags]


def expected_fault(test, source, kernel, kind):
    return Twin(
        status=FINDINGS_STATUS,
        kinds={kind},
        lines=marked_lines(FOLDER / source),
        texts=[kernel, f"Faulty.{test}", "[  PASSED  ] 1 test", *FACTS.get(test, [])],
    )


def main():
    verdicts = Verdicts()
    all_passed = f"[  PASSED  ] {len(FAULTS) + 1} tests"
    for schedule in SCHEDULES:
        label = "{}_{}".format(*schedule)
        plain = subprocess.run(
            command("plain_suite", "Correct.*", *schedule), capture_output=True, text=True
        )
        wrong = [] if plain.returncode == 0 and all_passed in plain.stdout else ["it fails"]
        verdicts.add(f"without_racegate/{label}", wrong, plain.stdout + plain.stderr)

        cases = {"Correct.*": Twin(texts=[all_passed])}
        for fault in FAULTS:
            cases[f"Faulty.{fault[0]}"] = expected_fault(*fault)
        for tests, expected in cases.items():
            for _ in range(REPEAT):
                outcome = run_gate("tools/prefix", [], command("suite", tests, *schedule))
                if problems := expected.problems(outcome):
                    break
            verdicts.add(f"{tests}/{label}", problems, outcome.output)
    explored = {
        "Correct.*": Twin(texts=["tried 12 schedules of 8 tests"]),
        "Rare.*": Twin(FINDINGS_STATUS, {"failure"}, lines=marked_lines(FOLDER / "peak.cc")),
    }
    for (tests, expected), schedules in zip(explored.items(), (12, 100), strict=True):
        flags = [f"--explore={schedules}"]
        outcome = run_gate("tools/prefix", flags, command("suite", tests, "pool", 4), timeout=200)
        verdicts.add(f"{tests}/explored", expected.problems(outcome), outcome.output)
    return verdicts.finish()


if __name__ == "__main__":
    sys.exit(main())
