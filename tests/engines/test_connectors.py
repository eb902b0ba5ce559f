"""`kvatlas transfer` against the real NIXL and Mooncake connectors: every descriptor's addresses and length."""

import itertools
import json
import shlex
import tempfile
import unittest
from concurrent.futures import ThreadPoolExecutor
from fnmatch import fnmatch
from pathlib import Path

import asking  # noqa: F401
from expected_failures import key_of, read_reasons
from oracles.cases import read_answers, read_lines, write_models
from oracles.connector_cases import FAULT, FOLDER, TOKENS, Pair, block_id, cases_for, digest
from program import run


def transfer(record, models):
    pair = Pair.parse(record["case"], record["engine"])
    words = [models / pair.model, *pair.both, "--decode-flags", shlex.join(pair.added), "--decode-rank", pair.rank]
    words += ["--engine", record["engine"], "--request-len", TOKENS, "--format", "json"]
    return run("transfer", *words)


def descriptors(prefill):
    """Lists them one by one, as the connector does."""
    sides = {"from": prefill, "to": prefill["transfer"]["decode"]}

    def place(lane, end, step, indices):
        at = lane[end]
        block, inside = divmod(step + at["skipped_steps"], at["steps_per_block"])
        offset = at["offset_bytes"] + inside * at["step_stride_bytes"]
        offset += block_id(at["group"], block, end == "to") * at["block_stride_bytes"]
        offset += sum(index * repeat[f"{end}_stride_bytes"] for index, repeat in zip(indices, lane["repeats"]))
        return min(view["layer"] for view in sides[end]["views"] if view["buffer"] == at["buffer"]), offset

    for lane in prefill["transfer"]["lanes"]:
        for step, *indices in itertools.product(range(lane["steps"]), *(range(r["count"]) for r in lane["repeats"])):
            ends = [number for end in sides for number in place(lane, end, step, indices)]
            yield (lane["prefill_rank"], *ends, lane["length_bytes"])


class Connectors(unittest.TestCase):
    records = read_answers("connectors")

    def check(self, record, done):
        self.assertEqual(done.returncode, 0, done.stderr)
        result = json.loads(done.stdout)
        ours = result["transfer"]
        stops = [each["message"] for each in ours["incompatibilities"] if not each["silent"]]
        stops += [side["pool"]["refusal"]["message"] for side in (result, ours["decode"]) if side["pool"]["refusal"]]
        if "refusal" in record:
            self.assertNotIn(FAULT, record["refusal"])
            self.assertTrue(stops, f"the connector refuses: {record['refusal']}")
            return
        self.assertEqual(stops, [], "the connector goes ahead")
        self.assertEqual(bool(ours["incompatibilities"]), self.is_wrong(record), ours["incompatibilities"])
        found = {
            "regions": ours["regions"],
            "registrations": len(ours["registered"]),
            "registered_bytes": sum(each["bytes"]["end"] - each["bytes"]["begin"] for each in ours["registered"]),
        }
        if not ours["incompatibilities"]:
            found |= digest(descriptors(result))
            self.assertEqual(ours["descriptors"], sum(record["lengths"].values()))
        shared = found.keys() & record.keys()
        self.assertEqual({key: found[key] for key in shared}, {key: record[key] for key in shared})

    @staticmethod
    def is_wrong(record):
        listed = (line.split(" ", 1) for line in read_lines(FOLDER / "wrong-if-taken.txt"))
        return any(case == record["case"] and fnmatch(record["engine"], f"vllm-{when}") for when, case in listed)

    def test_each_case_matches_the_connector(self):
        expected = read_reasons()
        with tempfile.TemporaryDirectory() as models, ThreadPoolExecutor(2) as pool:
            write_models(FOLDER / "models.json", Path(models))
            for record, done in zip(self.records, pool.map(lambda each: transfer(each, Path(models)), self.records)):
                key = key_of(FOLDER / f"{record['engine']}.jsonl", record["case"])
                with self.subTest(key):
                    if key in expected:
                        with self.assertRaises(AssertionError, msg="an expected failure matches, so unlist it"):
                            self.check(record, done)
                    else:
                        self.check(record, done)

    def test_every_release_has_answered_every_case(self):
        for engine, records in itertools.groupby(self.records, lambda record: record["engine"]):
            self.assertEqual([record["case"] for record in records], cases_for(engine))


if __name__ == "__main__":
    unittest.main()
