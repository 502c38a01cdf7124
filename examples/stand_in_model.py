"""Stands in for your model in inference.yml: one dense layer with 8-bit weights, in plain Python 3.6.

As in a real model, the weights are unpacked once for each batch, so a larger batch costs less per input.
Keep two things when you replace it: the line "loaded", and a last line of metrics as JSON.
"""

import argparse
import json
import operator
import random
import time

WIDTH = 128


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--batch", type=int, required=True)
    parser.add_argument("--seconds", type=float, required=True)
    options = parser.parse_args()

    packed = [bytes(random.getrandbits(8) for _ in range(WIDTH)) for _ in range(WIDTH)]
    inputs = [[random.random() for _ in range(WIDTH)] for _ in range(options.batch)]
    print("loaded", flush=True)

    batches, elapsed, start = 0, 0.0, time.monotonic()
    while not batches or elapsed < options.seconds:
        weights = [[(byte - 128) / 128 for byte in row] for row in packed]
        for vector in inputs:
            max(sum(map(operator.mul, row, vector)) for row in weights)
        batches += 1
        elapsed = time.monotonic() - start
    print(json.dumps({"inferences_per_s": batches * options.batch / elapsed, "latency_ms": 1000 * elapsed / batches}))


if __name__ == "__main__":
    main()
