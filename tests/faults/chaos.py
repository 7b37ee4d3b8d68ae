"""A long, seeded run of every fault in `table.py`: `make chaos`, or `make chaos ARGS="--faults 10"`.

The seed fixes the events and the order of the faults. The moment at which each one strikes is left to chance.
"""

import argparse
import random
import shutil
import signal
import sys
import tempfile
import time
from pathlib import Path

from tests.faults.deployment import Deployment, ProxiedRedis
from tests.faults.table import FAULTS, inflict
from tests.faults.truth import Stream
from tests.support.kafka import Kafka, real_kafka_available
from tests.support.processes import forget_callers_settings

CHECK_EVERY = 20  # faults; between checks, one may strike before the service has got over the last
SECONDS_A_FAULT = 8  # roughly; it sets the rate of events


def schedule(count, draw):
    """Each fault comes once before any comes again."""
    rounds = -(-count // len(FAULTS))
    return [fault for _ in range(rounds) for fault in draw.sample(FAULTS, len(FAULTS))][:count]


def run(folder, faults, events, seed):
    draw, began = random.Random(seed), time.monotonic()
    stream = Stream(seed, users=max(events // 150, 200), items=500)
    sizes = {"stream": stream, "max_history": 60, "rate": max(events // faults // SECONDS_A_FAULT, 20)}

    def say(text):
        print(f"{time.monotonic() - began:5.0f} s {len(stream):>10,} events  {text}", flush=True)

    with (
        Kafka(folder / "kafka") as kafka,
        ProxiedRedis(folder) as redis,
        Deployment(folder, kafka, redis, **sizes) as site,
    ):
        for number, fault in enumerate(schedule(faults, draw), 1):
            say(f"{number}. {fault.__name__.replace('_', ' ')}")
            inflict(fault, site, draw)
            # What the steady rate left over comes as a burst, so the next fault meets a backlog.
            site.send(events * number // faults - len(stream))
            if number % CHECK_EVERY == 0 or number == faults:
                site.check()
                say("identical to the batch computation")
    say(f"{faults} faults with seed {seed}: nothing was lost or counted twice")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--faults", type=int, default=5 * len(FAULTS))
    parser.add_argument("--events", type=int, help="the fewest to send; by default 10,000 a fault")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    if options.faults < 1:
        parser.error("--faults must be 1 or more")
    if not real_kafka_available():
        sys.exit("This needs Apache Kafka, and so Java 17 or newer and Maven.")
    forget_callers_settings()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    folder = Path(tempfile.mkdtemp(prefix="slopestream-chaos-"))
    print(f"The logs are in {folder}, which stays if the run fails.")
    run(folder, options.faults, options.events or 10_000 * options.faults, options.seed)
    shutil.rmtree(folder)


if __name__ == "__main__":
    main()
