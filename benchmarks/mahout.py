"""Mahout 0.8's Slope One, the last release that has it. It needs Java and Maven."""

import shutil
import subprocess
import tempfile
from pathlib import Path

POM = """<project>
  <modelVersion>4.0.0</modelVersion><groupId>local</groupId><artifactId>peer</artifactId><version>1</version>
  <dependencies><dependency>
    <groupId>org.apache.mahout</groupId><artifactId>mahout-core</artifactId><version>0.8</version>
    <exclusions><exclusion><groupId>org.apache.hadoop</groupId><artifactId>*</artifactId></exclusion></exclusions>
  </dependency></dependencies>
</project>"""


def available():
    return bool(shutil.which("java") and shutil.which("mvn"))


def measure(frame, users):
    """The seconds to build the model, and the median milliseconds of a top 10."""
    (user, user_ids), (item, _) = frame.user_id.factorize(), frame.item_id.factorize()
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "pom.xml").write_text(POM)
        fetch = ["mvn", "-B", "-q", "dependency:copy-dependencies", "-DoutputDirectory=jars"]
        subprocess.run(fetch, cwd=folder, check=True, stdout=subprocess.DEVNULL)
        numbered = frame.assign(user_id=user, item_id=item)[["user_id", "item_id", "rating"]]
        numbered.to_csv(Path(folder, "ratings.csv"), header=False, index=False)
        source = Path(__file__).with_name("MahoutSlopeOne.java")
        command = ["java", "-Xmx8g", "-XX:+UseSerialGC", "-cp", "jars/*", source, "ratings.csv"]
        asked = map(str, user_ids.get_indexer(users[:200]))
        done = subprocess.run([*command, *asked], cwd=folder, check=True, capture_output=True, text=True)
    return [float(number) for number in done.stdout.split()]
