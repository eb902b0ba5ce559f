"""How a draft model's config is found, kept and missed. The goldens hold the layouts."""

import json
import shutil
import unittest

from asking import warnings
from oracles.cases import GOLDENS, write_models
from program import ProgramTest, inspect, run

HEAD = "drafts/EAGLE3-Llama-8B"


def speculation(model, **more):
    return ["--speculative-config", json.dumps({"model": str(model), "num_speculative_tokens": 3} | more)]


class Drafts(ProgramTest):
    def setUp(self):
        super().setUp()
        write_models(GOLDENS / "models.json", self.folder)

    def plan(self, *flags, source="Llama-3.1-8B"):
        return inspect(source, *flags, "--kv-cache-memory-bytes=20G", cwd=self.folder)

    def edit_head(self, text):
        (self.folder / HEAD / "config.json").write_text(text)

    def test_a_folder_a_file_and_the_short_flags_name_it_alike(self):
        short = ["--spec-model", HEAD, "--spec-tokens", "3"]
        for flags in (speculation(HEAD), speculation(self.folder / HEAD / "config.json", method="eagle3"), short):
            result = self.plan(*flags)
            self.assertEqual((result["groups"][0]["layers"], warnings(result)), (list(range(33)), ""))

    def test_a_saved_file_plans_again_without_the_folder(self):
        self.write(self.plan(*speculation(HEAD)), "saved.json")
        shutil.rmtree(self.folder / "drafts")
        result = self.plan("-tp", "2", source="saved.json")
        # 33 layers of K and V, for 64 tokens and 4 heads of 128 in bfloat16.
        self.assertEqual(result["summary"]["num_blocks"], (20 << 30) // (33 * 2 * 64 * 4 * 128 * 2))
        self.assertEqual(warnings(result), "")

    def test_a_kept_config_does_not_stand_in_for_another_draft(self):
        self.write(self.plan(*speculation(HEAD)), "saved.json")
        result = self.plan(*speculation("./eagle3-elsewhere"), source="saved.json")
        self.assertEqual(len(result["groups"][0]["layers"]), 32)
        self.assertIn("./eagle3-elsewhere could not be read", warnings(result))

    def test_an_unknown_head_is_left_out_with_a_warning(self):
        config = json.loads((self.folder / HEAD / "config.json").read_text())
        self.edit_head(json.dumps(config | {"architectures": ["Eagle3Novel"]}))
        result = self.plan(*speculation(HEAD))
        self.assertEqual(len(result["groups"][0]["layers"]), 32)
        self.assertIn("Eagle3Novel", warnings(result))

    def test_a_head_that_is_not_loaded_is_refused_with_an_estimated_budget_too(self):
        dflash = "drafts/DFlash-Qwen3.5"
        for flags, name in [
            ([*speculation(dflash), "--engine=vllm-0.17.1"], "model_unsupported"),
            (speculation(dflash, method="eagle"), "flags_conflict"),
        ]:
            self.assertEqual(inspect("Llama-3.1-8B", *flags, cwd=self.folder)["summary"]["refusal"], name)

    def test_a_broken_config_is_named(self):
        config = json.loads((self.folder / HEAD / "config.json").read_text())
        edits = [{"num_hidden_layers": None}, {"num_hidden_layers": 10**9}, {"num_key_value_heads": "many"}]
        edits += [{"layer_types": ["sliding_attention"], "sliding_window": -1}]
        for text in ["", "<html>", "[1]", *(json.dumps(config | edit) for edit in edits)]:
            self.edit_head(text)
            self.assert_fails(
                run("inspect", "Llama-3.1-8B", *speculation(HEAD), cwd=self.folder), 2, f"{HEAD}/config.json"
            )

    def test_its_layers_hold_their_data_under_either_strategy(self):
        small = ["--max-model-len=256", "--max-num-seqs=2", "--num-gpu-blocks-override=40", "--allocate=host"]
        for strategy in ("engine", "packed"):
            flags = [*speculation("drafts/speculator-dflash"), *small, "--verify", f"--strategy={strategy}"]
            result = self.plan(*flags, "-tp", "4", source="Qwen3-30B-A3B")
            self.assertEqual([group["layers"][-1] for group in result["groups"]], [50, 49])
            self.assertEqual(result["verification"]["corrupted_blocks"], 0)
            self.assertEqual(sum(result["ledger"].values()), result["summary"]["allocated_bytes"])

    def test_a_draft_of_blocks_that_is_not_found_leaves_a_warning(self):
        for method in ("dflash", "dspark"):
            result = self.plan(*speculation("/models/gone", method=method))
            self.assertIn("config.json of gone could not be read", warnings(result))


if __name__ == "__main__":
    unittest.main()
