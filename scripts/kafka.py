"""Run Apache Kafka on loopback until Ctrl-C: `python -m scripts.kafka`. Needs Java 17+ and Maven."""

import argparse
import signal
import sys
import tempfile
from contextlib import suppress

from tests.support.kafka import VERSION, Kafka, real_kafka_available


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--port", type=int, default=9092)
    parser.add_argument("--data", help="folder that keeps the topics; by default they go at exit")
    options = parser.parse_args()
    if not real_kafka_available():
        sys.exit("Kafka needs Java 17 or newer, Maven and openssl on the PATH.")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    print(f"Starting Kafka {VERSION}; the first run downloads it.", flush=True)
    with (
        suppress(KeyboardInterrupt),
        tempfile.TemporaryDirectory() as scratch,
        Kafka(options.data or scratch, options.port, heap="1g") as kafka,
    ):
        print(f"Kafka is at {kafka.address}. Its log is {kafka.log_file}.", flush=True)
        try:
            sys.exit(f"Kafka ended with code {kafka.process.wait()}.")
        finally:
            kafka.stop()


if __name__ == "__main__":
    main()
