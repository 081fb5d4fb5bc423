"""statekeep::core, cross-compiled and run under qemu-user."""

from tools import aarch64

# These take minutes each under qemu.
SLOW = "Attempts.*:RivalCommands.*:*Simul*:*Large*"


def test_the_core_on_aarch64():
    aarch64.main(["--gtest_brief=1", f"--gtest_filter=-*/*:{SLOW}"])
    aarch64.main(["--gtest_brief=1", f"--gtest_filter=*/memory:*/changelog:-{SLOW}"])
