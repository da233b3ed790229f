"""Ten tasks on a public application, approved with no hand edit: `python benchmarks/public_apps/approve.py APP ...`.

They must then pass on another day and in another zone, where the wrong agents must fail, `tb check` must find nothing,
and approving afresh must give the same bytes. That needs libfaketime's `faketime`, and `cc`. On each of the two days
the source database is made anew, and a private server runs by that day's clock.
"""

import argparse
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from run import SOURCES

HERE = Path(__file__).absolute().parent
PYTEST = [sys.executable, "-m", "pytest", "-q", "test_tasks.py"]
# libfaketime 0.9.10 moves the deadline of a sleep on the monotonic clock, and Python's `time.sleep` then fails.
SLEEP = """
#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>
int clock_nanosleep(int clock, int flags, void *until, void *left) {
    return syscall(SYS_clock_nanosleep, clock, flags, until, left) ? errno : 0;
}
"""


def moved(zone, scratch):
    """The environment for `faketime`. A private server may run as another user, who loads the library too."""
    os.chmod(scratch, 0o755)
    subprocess.run(
        ["cc", "-shared", "-fPIC", "-xc", "-", "-o", f"{scratch}/sleep.so"], input=SLEEP.encode(), check=True
    )
    return os.environ | {"TZ": zone, "FAKETIME_DONT_FAKE_MONOTONIC": "1", "LD_PRELOAD": f"{scratch}/sleep.so"}


def ran(folder, what, command, ending):
    done = subprocess.run(command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    (folder / f"{what.replace(' ', '-')}.log").write_text(done.stdout)
    found = re.search(ending, done.stdout, re.MULTILINE)
    print(f"{what}: {found[0] if found else 'NOT AS EXPECTED' + chr(10) + done.stdout[-3000:]}", flush=True)
    return bool(found)


def files(folder):
    return {each.name: each.read_bytes() for each in (folder / "approved").iterdir()}


def approving(folder, what="approve"):
    shutil.rmtree(folder / "approved", ignore_errors=True)
    return ran(folder, what, [*PYTEST, "-k", "right", "--tb-approve", "--tb-repeat=3"], r"^10 passed, 5 deselected")


def later(folder):
    tb = Path(sys.executable).with_name("tb")
    held = [
        ran(folder, "right agent", [*PYTEST, "-k", "right", "--tb-repeat=1"], r"10 of 10 trials passed\."),
        ran(folder, "wrong agents", [*PYTEST, "-k", "wrong", "--tb-repeat=1"], r"0 of 5 trials passed\."),
        ran(folder, "tb check", [tb, "check", "--suite", "test_tasks.py"], r"Checked 10 tasks .*: no findings"),
    ]
    before = files(folder)
    shutil.copytree(folder / "approved", folder / "first", dirs_exist_ok=True)
    held += [approving(folder, "approve afresh"), files(folder) == before]
    print("The same bytes." if held[-1] else "OTHER BYTES: compare first/ with approved/.")
    return all(held)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("app", choices=["helpdesk", "fastapi_template"])
    parser.add_argument("--checkout", type=Path, required=True, help="the application's own repository")
    parser.add_argument("--server", default="private", help="an administrator's URL on PostgreSQL")
    parser.add_argument("--folder", type=Path, help="where to keep the approvals and the logs")
    parser.add_argument("--later", default="+100d", help="the other day, as `faketime -f` takes it")
    parser.add_argument("--zone", default="Pacific/Auckland", help="the other zone")
    parser.add_argument("--approved", action="store_true", help="skip the first day: --folder has its approvals")
    parser.add_argument("--day", choices=["first", "other"], help="only this day's part, by the clock as it is")
    given = parser.parse_args()
    if not given.day:
        if not (shutil.which("faketime") and shutil.which("cc")):
            parser.error("This needs faketime and cc. Debian's packages are `faketime` and `gcc`.")
        with tempfile.TemporaryDirectory() as scratch:
            again = [sys.executable, *sys.argv, f"--folder={given.folder or scratch}"]
            first = 0 if given.approved else subprocess.call([*again, "--day=first"])
            other = ["faketime", "-f", given.later, *again, "--day=other"]
            return first or subprocess.call(other, env=moved(given.zone, scratch))
    print(subprocess.check_output(["date"], text=True), end="", flush=True)
    given.folder.mkdir(parents=True, exist_ok=True)
    shutil.copy(HERE / "approved_tasks.py", given.folder / "test_tasks.py")
    os.environ.update(APP_CHECKOUT=str(given.checkout.absolute()), APP_NAME=given.app, APP_BINDINGS=str(HERE))
    with SOURCES[given.app](given.app, given.server):
        return 0 if (approving if given.day == "first" else later)(given.folder) else 1


if __name__ == "__main__":
    sys.exit(main())
