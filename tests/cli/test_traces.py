"""Traces in each public format. Hits follow from arithmetic: one request at a time, blocks of 16, room for all."""

import gzip
import json
import unittest

from program import SHARED, ProgramTest, run

MODEL = ["sample:Llama-3.1-8B", "--block-size", 16, "--max-model-len", "4K", "--kv-cache-memory-bytes", "2G"]
ROWS = [(200, [1, 2, 3, 4]), (300, [1, 2, 5, 6, 7]), (128, [1, 2]), (100, [8, 2])]
# The third prompt is known whole, and its last token is computed all the same. The fourth starts with another id.
HITS = [0, 128, 112, 0]


def mooncake(rows=ROWS):
    return [{"timestamp": 0, "input_length": size, "output_length": 3, "hash_ids": ids} for size, ids in rows]


def lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def turn(time, size, ids):
    return {"t": time, "type": "n", "in": size, "out": 3, "hash_ids": ids, "input_types": ["text"]}


def weka(requests, **keys):
    return {"id": "a", "block_size": 64, "totals": {"in": {"out": "x"}}, "requests": requests} | keys


class TraceTest(ProgramTest):
    def replay(self, trace, *words, **options):
        return run("replay", *MODEL, "--trace", trace, "--concurrency", 1, "--no-curve", *words, **options)

    def read(self, trace, *words, **options):
        done = self.replay(trace, *words, "--format", "json", **options)
        self.assertEqual(done.returncode, 0, done.stderr)
        return json.loads(done.stdout)["replay"]


class Mooncake(TraceTest):
    def test_the_hits_and_their_causes(self):
        replay = self.read(self.write(lines(mooncake())), "--trace-block", 64)
        self.assertEqual((replay["request_hit_tokens"], replay["prompt_tokens"]), (HITS, 728))
        self.assertEqual(replay["best_hit_tokens"], 128 + 127)
        missed = {cause: tokens for cause, tokens in replay["missed_tokens"].items() if tokens}
        self.assertEqual(missed, {"shorter_than_block": 16, "never_seen": 728 - 2 * 128})

    def test_every_way_to_save_it(self):
        text = lines(mooncake())
        hashes = mooncake([(size, [f"{each:x}f" for each in ids]) for size, ids in ROWS])
        greek = mooncake([(size, [chr(0x3B0 + each) for each in ids]) for size, ids in ROWS])
        wide = mooncake([(float(size), [2**70 + each for each in ids]) for size, ids in ROWS])
        for name, content in {
            "CRLF and blank lines": text.replace("\n", "\r\n\r\n"),
            "BOM": text.encode("utf-8-sig"),
            "UTF-16": (" " * 40_000 + text).encode("utf-16"),
            "UTF-16 BE": b"\xfe\xff" + text.encode("utf-16-be"),
            "UTF-16, with ids outside ASCII": json.dumps(greek, ensure_ascii=False).encode("utf-16"),
            "no last line break": text.strip(),
            "a list": json.dumps(mooncake(), indent=2),
            "ids as text": lines(hashes),
            "wide ids": lines(wide),
        }.items():
            with self.subTest(name):
                self.assertEqual(self.read(self.write(content))["request_hit_tokens"], HITS)
        self.assertEqual(self.read("-", input=text)["request_hit_tokens"], HITS)

    def test_an_id_stands_for_512_tokens_unless_the_ids_tell(self):
        self.assertEqual(self.read(self.write(lines(mooncake([(600, [1, 2]), (700, [1, 3])]))))["hit_tokens"], 512)

    def test_a_block_that_the_ids_contradict(self):
        trace = self.write(lines(mooncake()))
        for block in (16, 512):
            self.assert_fails(self.replay(trace, "--trace-block", block), 2, "line 1", "--trace-block 64")

    def test_ids_that_cover_an_answer(self):
        first = {"input_length": 100, "output_length": 40, "hash_ids": [1, 2, 3], "ids_cover_output": True}
        trace = self.write(lines([first, *mooncake([(200, [1, 2, 3, 4])])]))
        self.assertEqual(self.read(trace, "--trace-block", 64)["request_hit_tokens"], [0, 128])

    def test_a_fault_is_given_with_its_line(self):
        good = lines(mooncake())
        for bad, named in [
            ('{"input_length": 5, "output_length": 1, "hash_ids": [1', "not JSON"),
            ("nonsense", "not JSON"),
            ('{"input_length": 5}', "output_length"),
            ('{"input_length": -5, "output_length": 1}', "input_length"),
            ('{"input_length": 5.5, "output_length": 1}', "input_length"),
            ('{"input_length": 0, "output_length": 1}', "no tokens"),
            ('{"input_length": 5, "output_length": 1e10}', "limit"),
            ('{"input_length": 5, "output_length": 1, "hash_ids": [[1]]}', "hash_ids"),
            ('{"input_length": 900, "output_length": 1, "hash_ids": [1]}', "900"),
            ('{"a": ' + "[" * 100_000, "nested"),
            (json.dumps(weka([turn(0, 64, [1])])), "WEKA"),
            ("7", "object"),
        ]:
            with self.subTest(bad[:60]):
                trace = self.write(f"{good}\n{bad}\n{good}")
                self.assert_fails(self.replay(trace, "--trace-block", 64), 2, trace, "line 6", named)

    def test_lines_are_counted_across_pieces(self):
        self.assert_fails(self.replay(self.write(lines(mooncake()) * 500 + "{}")), 2, "line 2001")

    def test_what_is_no_trace(self):
        for content, named in [
            ("", "no requests"),
            ("a,b\n1,2\n", "not a trace"),
            (gzip.compress(b"{}"), "zcat"),
            ("version https://git-lfs.github.com/spec/v1\n", "LFS"),
        ]:
            with self.subTest(named):
                self.assert_fails(self.replay(self.write(content)), 2, named)
        self.assert_fails(self.replay(self.folder / "absent"), 2, "absent")

    def test_a_long_request_is_counted_and_named(self):
        trace = self.write("\n" + lines(mooncake([ROWS[0], (4096, list(range(64))), ROWS[1]])))
        replay = self.read(trace)
        self.assertEqual((replay["requests"], replay["rejected"], replay["prompt_tokens"]), (3, [1], 500))
        done = self.replay(trace, "--fail-on", "warning")
        self.assertEqual(done.returncode, 1)
        self.assertIn("line 3 (4,096 tokens)", done.stderr)

    def test_a_report_never_replaces_its_trace(self):
        trace = self.write(lines(mooncake()), "trace.json")
        self.assert_fails(self.replay(trace, "-o", trace), 2, trace)
        self.assertEqual(trace.read_text(), lines(mooncake()))


class Weka(TraceTest):
    TURNS = (turn(0, 130, [1, 2]), turn(9, 200, [1, 2, 3]))

    def test_conversations_take_turns_and_their_ids_are_local(self):
        self.write(weka(self.TURNS), "b.json")
        self.write(json.dumps(weka([*self.TURNS, turn(10, 260, [1, 2, 3, 4])]), indent=1), "a.json")
        self.write("A licence", "LICENSE")
        self.assertEqual(self.read(self.folder)["request_hit_tokens"], [0, 0, 128, 128, 192])

    def test_global_ids_are_shared(self):
        trace = self.write(lines([weka(self.TURNS, hash_id_scope="global")] * 2))
        self.assertEqual(self.read(trace)["request_hit_tokens"], [0, 128, 128, 192])

    def test_a_sub_agent_is_ordered_by_either_clock(self):
        for start in (0, 5):
            with self.subTest(start=start):
                inner = [turn(start + 1, 70, [1]), turn(start + 6, 260, [1, 2, 3, 9])]
                agent = {"t": 5, "type": "subagent", "requests": inner}
                trace = self.write(weka([self.TURNS[0], agent, self.TURNS[1]]))
                self.assertEqual(self.read(trace)["request_hit_tokens"], [0, 64, 128, 192])

    def test_faults(self):
        self.assert_fails(self.replay(self.write(weka(self.TURNS)), "--trace-block", 16), 2, "block_size")
        trace = self.write(weka([*self.TURNS, turn(10, 900, [1])]))
        self.assert_fails(self.replay(trace), 2, "line 1, request 3")


class Azure(TraceTest):
    TABLE = "TIMESTAMP,ContextTokens,GeneratedTokens\n2023-11-16 18:17:03.97,100,10\n2023-11-16 18:17:04.03,100,1\n"

    def test_lengths_without_prefixes(self):
        quoted = 'A title\r\n"GeneratedTokens";"a;b";"contexttokens"\r\n"10";"x;y";"100"\r\n;;\r\n1.0;;1E+02\r\n'
        for content in (self.TABLE, self.TABLE.replace(",", "\t").encode("utf-16"), quoted):
            replay = self.read(self.write(content))
            # The last token of an answer is never fed back.
            self.assertEqual((replay["hit_tokens"], replay["prompt_tokens"], replay["computed_tokens"]), (0, 200, 209))

    def test_faults(self):
        for row, named in [
            ("x,many,1", "ContextTokens"),
            ("x,1", "2 cells"),
            ("x,1,000,5", "4 cells"),
            ("Total,200,11", "TIMESTAMP"),
        ]:
            self.assert_fails(self.replay(self.write(self.TABLE + row)), 2, "line 4", named)


class Published(TraceTest):
    def test_their_totals(self):
        traces = SHARED / "reference/traces"
        if not traces.is_dir():
            self.skipTest("the published traces are not here")
        conversations = [json.loads(path.read_text()) for path in traces.glob("weka/*.json")]
        replay = self.read(traces / "weka", "--max-model-len", "128K", "--kv-cache-memory-bytes", "40G")
        self.assertEqual(
            replay["prompt_tokens"], sum(one["totals"]["combined_tokens"]["input"] for one in conversations)
        )


if __name__ == "__main__":
    unittest.main()
