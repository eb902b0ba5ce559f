"""Opens large start-up logs, beside `grep` looking for one of their lines. Usage: log_speed.py KVATLAS

The aim is 2 s for 100 MB, in memory that does not grow with the log.
"""

from __future__ import annotations

import json
import sys
import tempfile
from pathlib import Path

from snapshot_speed import measure

START = (Path(__file__).parents[2] / "samples/sources/start-up.log").read_text()
PREFIX = "\x1b[1;36m(APIServer pid=1)\x1b[0;0m "
TRAFFIC = f"""{PREFIX}INFO:     10.0.0.7:51234 - "POST /v1/chat/completions HTTP/1.1" 200 OK
{PREFIX}INFO 09-18 10:04:00 [loggers.py:123] Engine 000: Running: 3 reqs, GPU KV cache usage: 41.0%
"""
ERRORS = f"{PREFIX}ERROR 09-18 10:04:00 [serving_chat.py:251] ValueError: The prompt is too long.\n"


def main() -> None:
    print(f"{'mostly':10}{'file':>8}{'kvatlas':>10}{'grep':>9}{'memory':>9}{'of file':>9}")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "server.log")
        for kind, filler in (("requests", TRAFFIC), ("errors", ERRORS), ("restarts", START)):
            for megabytes in (25, 100):
                with path.open("w") as log:
                    log.write(START)
                    for _ in range(megabytes):
                        log.write(filler * (10**6 // len(filler)))
                command = [sys.argv[1], "inspect", str(path), "--model", "sample:Llama-3.1-8B", "--format", "json"]
                seconds, peak, output = min(measure(*command) for _ in range(3))
                assert json.loads(output)["summary"]["kv_cache_tokens"] == 40240
                grep = measure("grep", "-c", "KV cache size", str(path))[0]
                print(f"{kind:10}{megabytes:5} MB{seconds:8.2f} s{grep:7.2f} s{peak:6.0f} MB{peak / megabytes:8.2f}x")


if __name__ == "__main__":
    main()
