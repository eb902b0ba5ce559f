"""--hold, --via and their failures. What needs PyTorch or an sshd skips without it."""

import getpass
import json
import os
import re
import shlex
import signal
import socket
import subprocess
import sys
import time
import unittest
from pathlib import Path

from frameworks import PYTHON, WITH_PYTHON, has, layout_of, processes_marked, survivors
from program import MIB, PROGRAM, ROOT, ProgramTest, inspect, run

DENSE = ["sample:dense", "--kv-cache-memory-bytes", "256M"]
SSHD = next((path for path in (ROOT / "build/sshd/usr/sbin/sshd", Path("/usr/sbin/sshd")) if path.exists()), None)
needs_torch = unittest.skipUnless(has("torch"), "PyTorch is not installed")


def resident(process):
    return int(Path(f"/proc/{process}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")


class ChildTest(ProgramTest):
    def setUp(self):
        super().setUp()
        self.mark = f"mark-{os.getpid()}-{self.id()}"

    def script(self, text):
        path = self.folder / "it's a script"
        path.write_text(f"#!/bin/sh\n{text}\n")
        path.chmod(0o755)
        return str(path)

    def start(self, *words, env=WITH_PYTHON, stdin=subprocess.PIPE):
        child = subprocess.Popen(
            [PROGRAM, *words],
            env=os.environ | env | {"MARK": self.mark},
            text=True,
            stdin=stdin,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )
        self.enterContext(child)
        self.addCleanup(child.kill)
        return child

    def hold(self, *words, **options):
        child = self.start("inspect", *DENSE, "--hold", "--format", "json", *words, **options)
        text = child.stdout.read()
        self.assertIn("Holding 256 MiB", child.stderr.readline())
        self.assertGreater(max(map(resident, processes_marked(self.mark))), 256 * MIB)
        return child, json.loads(text)

    def assert_ends(self, child, status, said):
        self.assertEqual(child.wait(60), status)
        self.assertIn(said, child.stderr.read())
        self.assertEqual(survivors(self.mark), [])


class Holding(ChildTest):
    def test_a_line_or_the_end_of_a_pipe_releases(self):
        for release in (lambda pipe: print(file=pipe, flush=True), lambda pipe: pipe.close()):
            child, _ = self.hold("--allocate", "host")
            release(child.stdin)
            self.assert_ends(child, 0, "Released")

    def test_a_background_job_holds_until_it_is_told(self):
        child, _ = self.hold("--allocate", "host", stdin=subprocess.DEVNULL)
        self.assertRaises(subprocess.TimeoutExpired, child.wait, 1.5)
        child.send_signal(signal.SIGINT)
        self.assert_ends(child, 0, "Released")

    def hold_in_the_worker(self, device):
        request = {"type": "allocate", "device": device, "verify": False, "scenario": inspect(*DENSE)["scenario"]}
        child = self.start("worker")
        print(json.dumps({"kvatlas_worker": 1, "hold": True, **request}), file=child.stdin, flush=True)
        self.assertEqual(
            next(kind for line in child.stdout if (kind := json.loads(line)["type"]) != "progress"), "result"
        )
        self.assertGreater(max(map(resident, processes_marked(self.mark))), 256 * MIB)
        return child

    def test_the_worker_holds_until_its_input_closes(self):
        for device in ["host"] + ["torch:cpu"] * has("torch"):
            child = self.hold_in_the_worker(device)
            child.stdin.close()
            self.assertEqual((child.wait(60), processes_marked(self.mark)), (0, []))

    @needs_torch
    def test_the_worker_tells_when_held_memory_is_lost(self):
        child = self.hold_in_the_worker("torch:cpu")
        [python] = set(processes_marked(self.mark)) - {child.pid}
        os.kill(python, signal.SIGKILL)
        self.assertIn("signal 9", json.loads(child.stdout.readline())["failure"])


class Failures(ChildTest):
    def attempt(self, *words, **env):
        done = run("inspect", *DENSE, *words, env={"MARK": self.mark, **env})
        self.assertEqual(survivors(self.mark), [])
        return done

    def test_bad_options(self):
        for words, named in [
            (["--hold"], "--allocate"),
            (["--via", "env"], "--allocate"),
            (["--allocate", "host", "--via", "env"], "torch:cpu"),
            (["--allocate", "torch:cpu", "--via", "env 'a"], "--via: a single quote"),
            (["--allocate", "torch:cpu", "--via", "A=b sh"], "put env before"),
            *((["--allocate", name], name) for name in ("torch", "torch:tape", "torch:npu:", "torch:cpux", "jax:-1")),
        ]:
            self.assert_fails(self.attempt(*words), 2, named)
        self.assert_fails(self.attempt("--allocate", "jax", KVATLAS_TIMEOUT="soon"), 2, "KVATLAS_TIMEOUT")
        self.assert_fails(run("transfer", *DENSE, "--allocate", "torch:cpu"), 2, "PyTorch")

    def test_a_missing_python_or_prefix(self):
        absent = str(self.folder / "absent")
        for via in ([], ["--via", "env"]):
            self.assert_fails(
                self.attempt("--allocate", "jax", *via, KVATLAS_PYTHON=absent), 3, absent, "KVATLAS_PYTHON"
            )
        self.assert_fails(self.attempt("--allocate", "jax", "--via", shlex.quote(absent)), 3, absent, "prefix")
        self.assertIn("unavailable", run("devices", env={"KVATLAS_PYTHON": absent}).stdout.splitlines()[-1])

    def test_a_missing_framework_is_not_taken_from_the_working_folder(self):
        bare = self.script(f'cd "$(dirname "$0")" && exec {sys.executable} -S "$@"')
        for module in ("torch", "jax", "json"):
            (self.folder / f"{module}.py").write_text("raise SystemExit('planted')")
        for device, named in (("torch:cpu", "has no PyTorch"), ("jax", "has no JAX")):
            self.assert_fails(self.attempt("--allocate", device, "--via", "env", KVATLAS_PYTHON=bare), 3, named)

    @needs_torch
    @unittest.skipIf(has("torch_npu"), "torch_npu is installed")
    def test_a_missing_plugin(self):
        self.assert_fails(self.attempt("--allocate", "torch:npu", **WITH_PYTHON), 3, "has no torch_npu")

    def test_a_prefix_that_dies_or_drops_its_input(self):
        for text, named in (("echo no route >&2; exit 255", "no route"), ('exec "$@" </dev/null', "standard input")):
            self.assert_fails(self.attempt("--allocate", "jax", "--via", shlex.quote(self.script(text))), 3, named)

    def test_a_silent_child(self):
        silent = self.script("echo queued >&2; sleep 600")
        done = self.attempt("--allocate", "jax", KVATLAS_PYTHON=silent, KVATLAS_TIMEOUT="1")
        self.assert_fails(done, 3, "no answer for 1 s", "queued")

    def test_ctrl_c_ends_an_import_that_hangs(self):
        (self.folder / "torch.py").write_text("import time; open(__file__ + '.seen', 'w'); time.sleep(600)")
        # This prefix leaves Python running when it is killed, as ssh does.
        via = shlex.quote(self.script('exec 3<&0; "$@" <&3 & wait'))
        env = {"KVATLAS_PYTHON": sys.executable, "PYTHONPATH": str(self.folder)}
        child = self.start("inspect", *DENSE, "--allocate", "torch:cpu", "--via", via, env=env)
        while not (self.folder / "torch.py.seen").exists():
            self.assertIsNone(child.poll())
            time.sleep(0.05)
        child.send_signal(signal.SIGINT)
        self.assert_ends(child, -signal.SIGINT, "interrupted")

    def test_the_host_refuses_with_the_largest_budget(self):
        for engine in ("vllm", "sglang", "ascend-pr3007"):
            words = ["sample:hybrid", "--engine", engine, "--kv-cache-memory-bytes"]
            done = run("inspect", *words, "20000G", "--allocate", "host")
            self.assert_fails(done, 3, "nothing was allocated")
            budget = re.search(r"--kv-cache-memory-bytes (\d+)", done.stderr)[1]
            number, unit = re.search(r"([\d.]+) (.iB) is free", done.stderr).groups()
            free = float(number) * {"MiB": MIB, "GiB": MIB << 10, "TiB": MIB << 20}[unit]
            self.assertAlmostEqual(inspect(*words, budget)["torch"]["reserved_bytes"] / free, 0.95, delta=0.07)


@needs_torch
@unittest.skipUnless(SSHD, "there is no sshd")
class ThroughSsh(ChildTest):
    def start_sshd(self):
        """Our own, on loopback, with keys that last for this test."""
        for name in ("host", "user"):
            subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", self.folder / name], check=True)
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        settings = [f"ListenAddress 127.0.0.1:{port}", f'HostKey "{self.folder}/host"', "PidFile none"]
        settings += [f'AuthorizedKeysFile "{self.folder}/user.pub"', "StrictModes no", "PasswordAuthentication no"]
        (self.folder / "config").write_text("\n".join([*settings, f"SetEnv MARK={self.mark}-far", ""]))
        server = subprocess.Popen([SSHD, "-De", "-f", self.folder / "config"], stderr=subprocess.PIPE, text=True)
        self.enterContext(server)
        self.addCleanup(server.terminate)
        self.assertIn("Server listening", server.stderr.readline())
        (self.folder / "known").write_text(f"[127.0.0.1]:{port} {(self.folder / 'host.pub').read_text()}")
        options = [
            f'UserKnownHostsFile="{self.folder}/known"',
            "IdentitiesOnly=yes",
            "IdentityAgent=none",
            "BatchMode=yes",
        ]
        words = ["ssh", "-F", "none", "-i", str(self.folder / "user"), *(f"-o{option}" for option in options)]
        return shlex.join([*words, "-p", str(port), f"{getpass.getuser()}@127.0.0.1"])

    def test_a_killed_connection_leaves_no_process(self):
        python = {"KVATLAS_PYTHON": self.script(f'exec {shlex.quote(PYTHON)} "$@"')}
        child, result = self.hold("--allocate", "torch:cpu", "--verify", "--via", self.start_sshd(), env=python)
        self.assertEqual(layout_of(result), layout_of(inspect(*DENSE, "--allocate", "host", "--verify")))
        far = processes_marked(f"{self.mark}-far")
        self.assertGreater(max(map(resident, far)), 256 * MIB)
        [client] = set(processes_marked(self.mark)) - {child.pid, *far}
        os.kill(client, signal.SIGKILL)
        self.assert_ends(child, 3, "the held memory is lost")


if __name__ == "__main__":
    unittest.main()
