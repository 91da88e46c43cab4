"""Requests a second that `pusu serve` answers on loopback, each for one message. Needs `wrk`.

python benchmarks/serving.py DATA [SECONDS]
"""

import json
import re
import shutil
import subprocess
import sys
import tempfile
import urllib.request
from pathlib import Path

import pyarrow.parquet as pq

import pusu

TARGET = 2_000
SCRIPT = """
local requests, turn = {}, 0
function init(arguments)
  for body in io.lines(arguments[1]) do
    requests[#requests + 1] = wrk.format("POST", nil, {["Content-Type"] = "application/json"}, body)
  end
end
function request()
  turn = turn % #requests + 1
  return requests[turn]
end
function done(summary, latency)
  local errors = summary.errors
  print(summary.requests / summary.duration * 1e6, latency:percentile(50), latency:percentile(99),
    errors.connect + errors.read + errors.write + errors.status + errors.timeout)
end
"""


def measure(address: str, folder: Path, connections: int, seconds: int) -> list[float]:
    line = ["wrk", "-t1", f"-c{connections}", f"-d{seconds}s", "-s", "post.lua", f"{address}/predict"]
    printed = subprocess.check_output([*line, "--", "bodies"], cwd=folder, text=True)
    return [float(figure) for figure in printed.splitlines()[-1].split()]


def main(data: Path, folder: Path, seconds: int) -> bool:
    pusu.train(data / "text/sms_spam.train.parquet", "label").save(folder / "sms.pusu")
    texts = pq.read_table(data / "text/sms_spam.test.parquet")["text"].to_pylist()
    (folder / "bodies").write_text("\n".join(json.dumps({"rows": [{"text": text}]}) for text in texts))
    (folder / "post.lua").write_text(SCRIPT)
    line, met = [sys.executable, "-m", "pusu", "serve", "sms.pusu", "--port", "0"], True
    with subprocess.Popen(line, cwd=folder, stderr=subprocess.PIPE, text=True) as server:
        try:
            address = next(
                found[0] for said in server.stderr if (found := re.search(r"http://[\d.:]+", said))
            )
            urllib.request.build_opener(urllib.request.ProxyHandler({})).open(f"{address}/health").close()
            print("| connections | requests a second | median | 99th percentile | errors | target |")
            print("|--:|--:|--:|--:|--:|--:|")
            for connections in (1, 16):
                rate, median, slow, errors = measure(address, folder, connections, seconds)
                reached = rate >= TARGET and not errors
                met &= reached
                print(
                    f"| {connections} | {rate:,.0f} | {median / 1e3:.2f} ms | {slow / 1e3:.2f} ms "
                    f"| {errors:.0f} | {TARGET:,}{'' if reached else ' (missed)'} |"
                )
        finally:
            server.terminate()
    return met


if __name__ == "__main__":
    if len(sys.argv) < 2 or not shutil.which("wrk"):
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(not main(Path(sys.argv[1]), Path(scratch), int(sys.argv[2]) if sys.argv[2:] else 5))
