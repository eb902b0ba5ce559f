"""The wheel and the tarball as a stranger gets them. scripts/wheel runs this:  test_wheel.py ARCH PACKAGES SYSROOT"""

import json
import platform
import re
import shutil
import struct
import subprocess
import sys
import tempfile
import unittest
import zipfile
from pathlib import Path

from stranger import BLOCKS, CONFIG, FLAGS, output

ARCH, PACKAGES, SYSROOT = sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3])
PLATFORM = f"manylinux_2_28_{ARCH}"
(WHEEL,) = PACKAGES.glob(f"kvatlas-*-py3-none-{PLATFORM}.whl")
(TARBALL,) = PACKAGES.glob(f"kvatlas-*-{ARCH}.tar.gz")
PIP, INSTALL = [sys.executable, "-m", "pip"], ["install", "--no-index", WHEEL]
IS_NATIVE = platform.machine() == ARCH
(LOADER,) = SYSROOT.glob("lib64/ld-linux-*")
EMULATOR = [] if IS_NATIVE else [shutil.which(f"qemu-{ARCH}")]
ON_OLD_GLIBC = [*EMULATOR, LOADER, "--inhibit-cache", "--library-path", SYSROOT / "lib64"]


def machine_code_in(program):
    """The compute capabilities of its uncompressed cubins. Driver 525 cannot read every kind of compression."""
    for fatbin in re.finditer(re.escape(struct.pack("<IHH", 0xBA55ED50, 1, 16)), program):
        at = fatbin.start() + 16
        end = at + struct.unpack_from("<Q", program, fatbin.end())[0]
        while at < end:
            header, size, capability = struct.unpack_from("<4xIQ12xI", program, at)
            if program.startswith(b"\x7fELF", at + header):
                yield capability
            at += header + size


class Wheel(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.home = Path(tempfile.mkdtemp(prefix="kv atlas "))
        cls.addClassCleanup(shutil.rmtree, cls.home)
        (cls.home / "config.json").write_text(json.dumps(CONFIG))
        cls.python, cls.program = cls.home / "venv/bin/python", cls.home / "venv/bin/kvatlas"
        if IS_NATIVE:
            output(sys.executable, "-m", "venv", "--without-pip", cls.home / "venv")
            output(*PIP, "--python", cls.python, *INSTALL)
        else:
            output(*PIP, *INSTALL, "--platform", PLATFORM, "--no-deps", "--target", cls.home / "venv")

    def use(self, *words, **variables):
        return output(*words, cwd=self.home, env={"PATH": "/nowhere", "HOME": str(self.home), **variables})

    def test_it_is_small_and_depends_on_nothing(self):
        self.assertLess(WHEEL.stat().st_size, 10e6)
        with zipfile.ZipFile(WHEEL) as wheel:
            (metadata,) = (wheel.read(name) for name in wheel.namelist() if name.endswith("/METADATA"))
            self.assertIn("kvatlas/py.typed", wheel.namelist())
            self.assertTrue([name for name in wheel.namelist() if "licenses/cuda-runtime" in name])
        self.assertNotIn(b"Requires-Dist", metadata)

    def test_the_command_is_the_program_itself_and_needs_only_glibc(self):
        dynamic = output("readelf", "--dynamic", self.program)
        needed = set(re.findall(r"NEEDED.*\[(.*)\.so", dynamic)) - {LOADER.name.partition(".so")[0]}
        self.assertEqual(needed - {"libdl", "libm", "libpthread", "librt"}, {"libc"})
        self.assertNotRegex(dynamic, "RPATH|RUNPATH")
        self.assertFalse(bytes(SYSROOT.parents[2]) in self.program.read_bytes(), "it names its build folder")

    def test_the_main_job_on_glibc_2_28(self):
        self.assertIn("version 2.28", self.use(*ON_OLD_GLIBC, SYSROOT / "lib64/libc.so.6"))
        (self.home / "flags.yaml").write_text("kv-cache-dtype: fp8\n")
        words = [".", *FLAGS, "--config", "flags.yaml", "--format", "json", "-o", "report.html"]
        result = json.loads(self.use(*ON_OLD_GLIBC, self.program, "inspect", *words))
        self.assertEqual(result["summary"]["num_blocks"], 2 * BLOCKS)
        self.assertEqual(result["program_version"], WHEEL.name.split("-")[1])
        self.assertIn("<svg", (self.home / "report.html").read_text())

    def test_threads_and_exceptions_on_glibc_2_28(self):
        words = [".", "--kv-cache-memory-bytes", "160M", "--allocate", "host", "--verify", "--format", "json"]
        result = json.loads(self.use(*ON_OLD_GLIBC, self.program, "inspect", *words))
        self.assertEqual(result["verification"]["corrupted_blocks"], 0)
        self.assertGreater(result["verification"]["bytes_checked"], 0)
        done = subprocess.run([*ON_OLD_GLIBC, self.program, "inspect", "./missing"], capture_output=True, text=True)
        self.assertEqual((done.returncode, "./missing" in done.stderr), (2, True))

    def test_it_has_cuda_12_and_machine_code_for_each_card(self):
        # A driver cannot compile the PTX of a later toolkit.
        content = self.program.read_bytes()
        self.assertEqual(set(machine_code_in(content)), {75, 80, 90, 100, 120})
        self.assertEqual(set(re.findall(rb"Cuda compilation tools, release (\d+)", content)), {b"12"})

    def test_the_tarball_has_the_same_program(self):
        output("tar", "-xf", TARBALL, "-C", self.home)
        (program,) = self.home.glob("kvatlas-*/bin/kvatlas")
        self.assertTrue(program.read_bytes() == self.program.read_bytes())
        self.assertTrue((program.parents[1] / "share/doc/kvatlas/docs/install.md").exists())

    @unittest.skipUnless(IS_NATIVE, "there is no Python for that processor")
    def test_python_finds_the_program_without_path(self):
        code = f"import kvatlas; print(kvatlas.inspect('.', {FLAGS}).summary.num_blocks)"
        self.assertEqual(int(self.use(self.python, "-c", code)), BLOCKS)
        self.assertIn("Starts", self.use(self.python, "-m", "kvatlas", "inspect", "sample:hybrid"))
        output(*PIP, *INSTALL, "--target", self.home / "target")
        self.assertEqual(int(self.use(sys.executable, "-c", code, PYTHONPATH=str(self.home / "target"))), BLOCKS)

    @unittest.skipUnless(IS_NATIVE, "there is no Python for that processor")
    def test_the_plugin_is_inert_until_its_variable_is_set(self):
        workers = self.home / "engine/vllm/v1/worker"
        workers.mkdir(parents=True)
        (workers / "worker_base.py").write_text("class WorkerWrapperBase:\n    def init_device(self): ...\n")
        code = """if True:
            import importlib.metadata, sys
            (point,) = importlib.metadata.distribution("kvatlas").entry_points
            point.load()()
            was_imported = "vllm" in sys.modules
            from vllm.v1.worker.worker_base import WorkerWrapperBase
            print(point.group, was_imported, hasattr(WorkerWrapperBase.init_device, "__wrapped__"))"""
        for folder, is_active in ("", False), ("captures", True):
            said = self.use(self.python, "-c", code, PYTHONPATH=str(self.home / "engine"), KVATLAS_CAPTURE=folder)
            self.assertEqual(said.split(), ["vllm.general_plugins", str(is_active), str(is_active)])


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1])
