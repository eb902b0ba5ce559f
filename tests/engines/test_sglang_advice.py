"""`kvatlas advise` keeps its promises for SGLang, in SGLang's flags."""

import random
import unittest

from asking import ask
from oracles.cases import Case
from program import GIB
from test_advice import AdviceTest, applied, holding

OWN_OPTIONS = {"--engine", "--measured-with", "--request-len", "--rank", "--device-gib"}
SERVER_FLAGS = {
    "--attention-backend",
    "--attn-dp-size",
    "--chunked-prefill-size",
    "--context-length",
    "--cuda-graph-max-bs-decode",
    "--disable-decode-cuda-graph",
    "--disable-hybrid-swa-memory",
    "--disable-multimodal",
    "--disable-prefill-cuda-graph",
    "--disable-radix-cache",
    "--dp-size",
    "--ep-size",
    "--kv-cache-dtype",
    "--language-model-only",
    "--mamba-full-memory-ratio",
    "--mamba-radix-cache-strategy",
    "--mamba-ssm-dtype",
    "--max-mamba-cache-size",
    "--max-running-requests",
    "--max-total-tokens",
    "--mem-fraction-static",
    "--page-size",
    "--pp-size",
    "--quantization",
    "--swa-full-tokens-ratio",
    "--tp-size",
}
FIXED = "--kv-cache-memory-bytes 20G"


def sglang(line):
    model, _, flags = line.partition(" ")
    return Case.parse(f"{model} --engine sglang {flags}")


def drawn_lines(count, seed):
    draw = random.Random(seed)
    models = (
        "Llama-3.1-8B",
        "Qwen3-30B-A3B",
        "DeepSeek-V2-Lite",
        "gpt-oss-20b",
        "gemma-3-27b-it",
        "Qwen3.5-27B",
        "Nemotron-3-Nano-30B-A3B",
        "Qwen2.5-VL-7B",
        "mamba-2.8b-hf",
    )
    choices = (
        ("", "", "--engine sglang-0.5.23"),
        ("", "--accelerator b200", "--accelerator rtx-4090"),
        ("", "", "--tp 2", "--tp 4"),
        ("", "", "--kv-cache-memory-bytes 3G", "--available-gib 5", "--mem-fraction-static 0.98"),
        ("", "--request-len 300", "--request-len 2000"),
        ("", "", "", "--max-running-requests 16", "--disable-radix-cache", "--page-size 64", "--max-total-tokens 9000"),
    )
    return [" ".join(draw.choice(each) for each in (models, *choices)) for _ in range(count)]


class SglangAdviceTest(AdviceTest):
    def advise(self, case, config=None):
        """Also checks that each suggestion names only SGLang's flags, and holds a request if it is sure."""
        document = super().advise(sglang(case), config)
        for each in document["advice"]:
            names = {word for word in each["flags"] if word.startswith("--") and " " not in word}
            self.assertLessEqual(names, SERVER_FLAGS | OWN_OPTIONS)
            if not each["gain"].startswith("Too close"):
                self.assertGreater(each["load"]["requests"], 0, each)
        return document


class Promises(SglangAdviceTest):
    def test_every_suggestion_gives_the_summary_that_it_promises(self):
        suggestions = 0
        for line in drawn_lines(30, 15):
            with self.subTest(line):
                suggestions += len(self.advise(line)["advice"])
        self.assertGreater(suggestions, 50)

    def test_a_larger_fraction_leaves_room_for_serving(self):
        for line, spare in (("Llama-3.1-8B", 79.18 / 25), ("Qwen3.5-27B", 2 * 79.18 / 25)):
            line += " --request-len 4096"
            (edit,) = holding(self.advise(line), "--mem-fraction-static")
            free = ask("inspect", applied(sglang(line), edit))["plan"]["device"]["free_bytes"]
            self.assertGreater(free["least"], spare * GIB)


class Pools(SglangAdviceTest):
    """The counts are those that SGLang 1.0.1 gives with the suggested flags."""

    def test_one_flag_frees_the_window_pool(self):
        document = self.advise(f"gpt-oss-20b {FIXED}")
        (edit,) = holding(document, "--swa-full-tokens-ratio")
        self.assertEqual(edit["flags"], ["--swa-full-tokens-ratio", "0.1"])
        self.assertEqual((document["summary"]["kv_cache_tokens"], edit["summary"]["kv_cache_tokens"]), (485451, 794375))

    def test_a_state_pool_that_runs_12_gets_advice_with_or_without_a_length(self):
        for length in ("", "--request-len 4096"):
            document = self.advise(f"Qwen3.5-27B {FIXED} {length}")
            self.assertEqual(document["summary"]["max_running_requests"], 12)
            for flags, requests in (("--mamba-full-memory-ratio 2.7", 20), ("--mamba-ssm-dtype bfloat16", 25)):
                self.assertEqual(holding(document, flags)[0]["summary"]["max_running_requests"], requests)

    def test_long_requests_take_memory_from_the_state_pool(self):
        first = self.advise(f"Qwen3.5-27B {FIXED}")["advice"][0]
        self.assertEqual((first["flags"], first["load"]["request_len"]), (["--mamba-full-memory-ratio", "0.2"], 262144))

    def test_a_count_of_states_fits_the_low_end_of_an_estimate(self):
        document = self.advise("Nemotron-3-Nano-30B-A3B --request-len 4000 --max-mamba-cache-size 40")
        load = holding(document, "--max-mamba-cache-size")[0]["load"]
        self.assertTrue(40 // 5 < load["requests"] == load["fewest_requests"], load)

    def test_the_cap_on_requests_is_raised_without_more_graphs(self):
        (edit,) = holding(self.advise("Llama-3.1-8B --request-len 128"), "--max-running-requests")
        self.assertEqual(edit["flags"][2:], ["--cuda-graph-max-bs-decode", "256"])


class Starting(SglangAdviceTest):
    def test_the_flag_at_fault_is_left_out(self):
        for line, flag in (
            ("Llama-3.1-8B --mem-fraction-static 0.99", "--mem-fraction-static"),
            ("Llama-3.1-8B --mem-fraction-static 0.1", "--mem-fraction-static"),
            ("Llama-3.1-8B --context-length 200000", "--context-length"),
            ("Llama-3.1-8B --kv-cache-memory-bytes 70G", "--kv-cache-memory-bytes"),
            ("gpt-oss-20b --swa-full-tokens-ratio 0.00001", "--swa-full-tokens-ratio"),
            ("Qwen3.5-27B --max-mamba-cache-size 2 --request-len 4096", "--max-mamba-cache-size"),
        ):
            with self.subTest(line):
                first = self.rescue(line)["advice"][0]
                self.assertEqual((first["remove"], first["flags"]), ([flag], []))

    def test_the_request_table_is_cut_by_either_of_its_sides(self):
        advice = self.rescue("Llama-4-Scout-17B-16E --tp 8 --request-len 8192")["advice"]
        self.assertEqual({each["flags"][0] for each in advice}, {"--context-length", "--max-running-requests"})

    def test_weights_that_fill_the_static_part_get_a_fraction_and_a_context(self):
        (edit,) = holding(self.rescue("Qwen3.5-35B-A3B"), "--mem-fraction-static")
        self.assertEqual((edit["cards"], edit["flags"][::2]), (1, ["--mem-fraction-static", "--context-length"]))

    def test_weights_that_exceed_the_card_get_more_cards(self):
        self.assertEqual(self.rescue("DeepSeek-V3 --tp 8")["advice"][0]["flags"], ["--pp-size", "2"])
        self.assertEqual(self.rescue("Qwen3-Next-80B-A3B")["advice"][-1]["flags"], ["--tp-size", "4"])

    def test_the_old_spelling_of_attention_dp_keeps_its_cards(self):
        advice = self.rescue("DeepSeek-V3 --accelerator h200 --tp 8 --dp 8 --enable-dp-attention")["advice"]
        self.assertEqual(advice[0]["flags"], ["--attn-dp-size", "8"])
        self.assertEqual({each["cards"] for each in advice}, {8})


class Cards(SglangAdviceTest):
    def test_replicas_take_cards_and_attention_ranks_do_not(self):
        for flags, cards, engines in (("--tp 2 --dp 3", 6, 3), ("--tp 4 --attn-dp-size 2", 4, 2)):
            document = self.advise(f"Qwen3-30B-A3B {flags} --request-len 8192")
            (present,) = (layout for layout in document["layouts"] if layout["is_present"])
            self.assertEqual({layout["cards"] for layout in document["layouts"]}, {cards})
            self.assertEqual(present["load"]["requests"], engines * document["summary"]["requests_that_fit"])

    def test_attention_dp_stores_a_latent_cache_once(self):
        document = self.advise("DeepSeek-V3 --accelerator h200 --request-len 8192 --tp 8")
        self.assertGreater(
            holding(document, "--attn-dp-size")[0]["load"]["requests"], 2 * document["summary"]["requests_that_fit"]
        )

    def test_the_fewest_cards_hold_the_load(self):
        for line, requests, flag in (
            ("DeepSeek-V3 --accelerator h200", 500, "--attn-dp-size"),
            ("Qwen3.5-27B", 100, "--max-mamba-cache-size"),
            ("gpt-oss-20b", 1000, "--swa-full-tokens-ratio"),
        ):
            case = sglang(f"{line} --request-len 8192")
            document = ask("advise", Case(case.model, {}, [*case.flags, "--target-requests", str(requests)]))
            with self.subTest(line):
                edit = holding(document, flag)[0]
                self.assertEqual(ask("inspect", applied(case, edit))["summary"], edit["summary"])
                self.assertGreaterEqual(edit["load"]["fewest_requests"], requests)


if __name__ == "__main__":
    unittest.main()
