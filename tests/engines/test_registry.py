"""Every architecture that generates text in the newest vLLM is accounted for, and unknown ones are handled honestly."""

import json
import tempfile
import unittest
from pathlib import Path

from asking import warnings
from expected_failures import matching_answers, read_reasons
from oracles.cases import GOLDENS, ROOT, Case, read_lines
from program import run

NEWEST = "vllm-0.36.0"
LAYOUTS, FAMILIES = GOLDENS / "layouts", GOLDENS / "families"
RELEASES = json.loads((ROOT / "resources" / "architectures.json").read_text())
SIZES = {"num_hidden_layers": 8, "hidden_size": 1024, "num_attention_heads": 8, "num_key_value_heads": 4}
SIZES |= {"intermediate_size": 4096, "vocab_size": 32000, "max_position_embeddings": 4096}

# The model type of each that has no golden, and words of the reason that the user is given.
WARNED = {"NanbeigeForCausalLM": ("nanbeige", "code in its repository, which was not checked")}
REFUSED = {"VoxtralRealtimeGeneration": ("voxtral_realtime", "causal audio encoder")}


def attempt(config, *flags, families=None):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "config.json").write_text(json.dumps(config))
        if families:
            own = Path(folder, ".config", "kvatlas", "families")
            own.mkdir(parents=True)
            (own / "mine.json").write_text(json.dumps(families))
        return run("inspect", folder, *flags, env={"HOME": folder, "XDG_CONFIG_HOME": f"{folder}/.config"})


def inspect(config, *flags, **more):
    return json.loads(attempt(config, *flags, "--format=json", **more).stdout)


def started(folder):
    """The config and the first case of each model that the newest engine has laid out as kvatlas does."""
    configs, found = json.loads(((folder if folder == FAMILIES else GOLDENS) / "models.json").read_text()), {}
    for record in matching_answers(f"{folder.name}/{NEWEST}"):
        if "stages" in record:
            case = Case.parse(record["case"])
            found.setdefault(case.model, (configs[case.model], case, record["stages"]))
    return found


def architectures(config):
    """Also those of the nested language model, which the engine builds too."""
    nested = [architectures(value) for value in config.values() if isinstance(value, dict)]
    return set(config.get("architectures") or []).union(*nested)


def disguised(config):
    """The same keys, under names that kvatlas does not know."""
    names = {"model_type": "alpaca", "architectures": ["AlpacaForCausalLM"]}
    nested = {key: disguised(value) for key, value in config.items() if key.endswith("_config") and value}
    return config | nested | {key: name for key, name in names.items() if key in config}


class Coverage(unittest.TestCase):
    def test_each_generator_has_a_golden_or_a_reason(self):
        checked = set().union(
            *(architectures(config) for folder in (LAYOUTS, FAMILIES) for config, _, _ in started(folder).values())
        )
        configs = json.loads((FAMILIES / "models.json").read_text())
        differing = (key.split()[1] for key in read_reasons() if key.startswith(f"families/{NEWEST} "))
        checked.update(*(architectures(configs[model]) for model in differing))
        self.assertEqual(set(read_lines(FAMILIES / "generators.txt")) - checked, {*WARNED, *REFUSED})

    def test_an_unchecked_one_says_so(self):
        for name, (kind, reason) in WARNED.items():
            self.assertIn(reason, warnings(inspect({"model_type": kind, "architectures": [name], **SIZES})))

    def test_a_refused_one_is_named_with_the_reason(self):
        for name, (kind, reason) in REFUSED.items():
            done = attempt({"model_type": kind, "architectures": [name], **SIZES})
            self.assertEqual(done.returncode, 2)
            self.assertRegex(done.stderr, f'"{kind}" .*{reason}')

    def test_a_release_before_its_class_names_the_first_that_has_it(self):
        for name, (config, _, _) in started(FAMILIES).items():
            first = next(iter(RELEASES[config["architectures"][0]]))
            if first != "0.10.2":
                with self.subTest(name):
                    refusal = inspect(config, "--engine=vllm-0.10.2")["pool"]["refusal"]
                    self.assertEqual(refusal["name"], "model_unsupported")
                    self.assertIn(f"the first release that has one is {first}.", json.dumps(refusal))


class UnknownTypes(unittest.TestCase):
    ALPACA = {"model_type": "alpaca", "architectures": ["AlpacaForCausalLM"], **SIZES}

    def test_standard_keys_give_a_guess(self):
        result = inspect(self.ALPACA, "--kv-cache-memory-bytes=1G")
        self.assertIn("This is a guess", warnings(result))
        self.assertEqual(result["summary"]["num_blocks"], 2**30 // (8 * 2 * 4 * 128 * 2 * 64))
        self.assertIn("a guess", attempt(self.ALPACA).stdout)

    def test_keys_of_another_cache_are_named(self):
        done = attempt(self.ALPACA | {"kv_lora_rank": 512, "mamba_d_state": 16})
        self.assertEqual(done.returncode, 2)
        self.assertIn("(kv_lora_rank, mamba_d_state)", done.stderr)
        self.assertIn("(kv_lora_rank)", attempt(self.ALPACA, '--hf-overrides={"kv_lora_rank": 512}').stderr)

    def test_no_guess_misses_a_cache_that_the_keys_show(self):
        guessed = 0
        for name, (config, case, stages) in started(LAYOUTS).items():
            done = attempt(disguised(config), "--format=json")
            if done.returncode == 0 and "--speculative-config" not in case.flags:
                guessed += 1
                with self.subTest(name):
                    self.assertIn("This is a guess", warnings(json.loads(done.stdout)))
                    self.assertLessEqual({group["kind"] for group in stages[0]["groups"]}, {"full", "sliding_window"})
        self.assertGreater(guessed, 20)

    def test_a_family_file_in_the_home_folder_settles_it(self):
        config = self.ALPACA | {"num_global_heads": 2}
        self.assertEqual(attempt(config).returncode, 2)
        entry = {"like": "@llama", "rules": {"kv_heads": "i % 2 ? num_global_heads : num_key_value_heads"}}
        result = inspect(config, families={"alpaca": entry})
        self.assertEqual(warnings(result), "")
        self.assertEqual({view["layer"]: view["shape"][1] for view in result["views"]}, dict(enumerate([4, 2] * 4)))


if __name__ == "__main__":
    unittest.main()
