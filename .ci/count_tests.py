"""Prints CI's closing line: count_tests.py BAZEL_EVENTS.json FAILED_STEPS."""

import json
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from urllib.request import url2pathname
from xml.etree import ElementTree


def reports(events: Path) -> Iterator[str]:
    """Yields the JUnit file of each test that Bazel ran or had cached."""
    for line in events.read_text(encoding="utf-8").splitlines():
        result = json.loads(line).get("testResult", {})
        for output in result.get("testActionOutput", []):
            if output["name"] == "test.xml":
                yield url2pathname(output["uri"].removeprefix("file://"))


def outcome(case: ElementTree.Element) -> str:
    tags = {child.tag for child in case}
    if tags & {"failure", "error"}:
        return "failed"
    return "skipped" if "skipped" in tags else "passed"


def main(events: Path, failed_steps: int) -> bool:
    counts = Counter(
        outcome(case)
        for report in reports(events)
        for case in ElementTree.parse(report).iter("testcase")
    )
    # A build error or a linter's complaint is a failure that no report holds.
    failed = max(counts["failed"], failed_steps)
    print(f"{counts['passed']} passed, {failed} failed, {counts['skipped']} skipped")
    return failed == 0 and counts["passed"] > 0


if __name__ == "__main__":
    sys.exit(0 if main(Path(sys.argv[1]), int(sys.argv[2])) else 1)
