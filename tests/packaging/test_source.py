"""What someone who builds from source is told when the system will not do."""

import os
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

ROOT = Path(__file__).parents[2]
UBUNTU_22_04 = {"g++": "4:11.2.0-1ubuntu1", "cmake": "3.22.1-1ubuntu1.22.04.2", "qt6-base-dev": "6.2.4+dfsg-2ubuntu1.1",
                "libfmt-dev": "8.1.1+ds1-2", "nlohmann-json3-dev": "3.10.5-2"}  # fmt: skip
DEBIAN_13 = {"g++": "4:14.2.0-1", "cmake": "3.31.6-2", "qt6-base-dev": "6.8.2+dfsg-9", "libfmt-dev": "10.1.1+ds1-4",
             "nlohmann-json3-dev": "3.11.3-2.1"}  # fmt: skip


class Source(unittest.TestCase):
    def setUp(self):
        self.folder = Path(tempfile.mkdtemp())
        self.addCleanup(shutil.rmtree, self.folder)
        for tool in ["bash", "dirname", "readlink", "sed", "sort", "grep", "uname", "env", "head"]:
            (self.folder / tool).symlink_to(shutil.which(tool))

    def pretend(self, tool, script):
        (self.folder / tool).write_text(f"#!/bin/sh\n{script}\n")
        (self.folder / tool).chmod(0o755)

    def pretend_apt_offers(self, versions):
        cases = "".join(f"{name}) echo '  Candidate: {version}';; " for name, version in versions.items())
        self.pretend("apt-cache", f'case "$2" in {cases} esac')
        self.pretend("apt-get", 'if [ "$1" = install ]; then echo INSTALLING; exit 9; fi')
        self.pretend("dpkg-query", "exit 1")
        self.pretend("sudo", 'exec "$@"')

    def dev(self, *words):
        done = subprocess.run([ROOT / "dev", *words], env={"PATH": str(self.folder)}, capture_output=True, text=True)
        self.assertNotEqual(done.returncode, 0)
        return done.stderr

    def test_old_packages_are_named_before_anything_is_installed(self):
        self.pretend_apt_offers(UBUNTU_22_04)
        for command in ("run", "test", "package"):
            said = self.dev(command)
            self.assertRegex(said, r"(?s)GCC 12.* 11\.2\.0.*CMake 3\.25.* 3\.22\.1.*Qt 6\.4.* 6\.2\.4.*pip install")
            self.assertNotIn("INSTALLING", said)

    def test_new_packages_are_installed(self):
        self.pretend_apt_offers(DEBIAN_13)
        self.assertIn("INSTALLING", self.dev("run"))

    def test_an_old_qt_stops_only_the_window(self):
        self.pretend_apt_offers(DEBIAN_13 | {"qt6-base-dev": "6.2.4"})
        self.assertNotIn("INSTALLING", self.dev("build"))
        self.assertIn("INSTALLING", self.dev("build", "no-qt"))

    def test_without_apt_the_tools_are_asked(self):
        self.pretend("g++", "echo 8.5.0")
        self.pretend("cmake", "echo cmake version 3.26.5")
        said = self.dev("run")
        self.assertRegex(said, r"(?s)GCC 12.* 8\.5\.0.*pip install")
        self.assertNotIn("CMake", said)

    def test_the_wheel_says_that_it_needs_conda(self):
        self.pretend_apt_offers(DEBIAN_13)
        said = self.dev("wheel")
        self.assertIn("micromamba", said)
        self.assertNotIn("INSTALLING", said)

    def test_cmake_names_all_the_libraries_that_it_lacks(self):
        hidden = [f"-DCMAKE_DISABLE_FIND_PACKAGE_{name}=ON" for name in ("fmt", "yaml-cpp")]
        words = ["cmake", "-S", ROOT, "-B", self.folder / "build", "-GNinja", *hidden]
        done = subprocess.run(words, capture_output=True, text=True, env={"PATH": os.environ["PATH"]})
        self.assertIn("apt install libfmt-dev libyaml-cpp-dev\n", done.stderr)

    def test_cmake_names_a_missing_compiler(self):
        words = ["cmake", "-S", ROOT, "-B", self.folder / "build", "-GNinja"]
        done = subprocess.run(words, capture_output=True, text=True, env=os.environ | {"CXX": "absent-g++ -pthread"})
        self.assertIn("apt install g++", done.stderr)


if __name__ == "__main__":
    unittest.main()
