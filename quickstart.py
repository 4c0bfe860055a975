"""Install gazeload into a virtual environment, and run the demo or the tests. Needs only Python."""

import argparse
import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent
ENVIRONMENT = Path(os.environ.get("GAZELOAD_VENV", ROOT / ".venv"))
PROGRAMS = ENVIRONMENT / ("Scripts" if os.name == "nt" else "bin")
PYTHON = PROGRAMS / "python"


def run(*command: object) -> None:
    status = subprocess.call([str(word) for word in command], cwd=ROOT)
    if status:
        sys.exit(status)


def install(job: str) -> None:
    """Once, and again whenever the dependencies may have changed. Only the tests need the large extras."""
    stamp, wanted = ENVIRONMENT / f"installed-for-{job}.toml", (ROOT / "pyproject.toml").read_bytes()
    if stamp.is_file() and stamp.read_bytes() == wanted:
        return
    print(f"Installing gazeload into {ENVIRONMENT}. The first time takes a few minutes.", flush=True)
    project = ".[test]" if job == "test" else "."
    run(sys.executable, "-m", "venv", ENVIRONMENT)
    run(PYTHON, "-m", "pip", "install", "--quiet", "--disable-pip-version-check", "--editable", project)
    stamp.write_bytes(wanted)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", choices=["demo", "test"])
    parser.add_argument("options", nargs=argparse.REMAINDER, help="passed on to the demo or to pytest")
    arguments = parser.parse_args()
    if sys.version_info < (3, 11):  # noqa: UP036 (this file is run before anything checks the version)
        sys.exit("gazeload needs Python 3.11 or newer.")
    install(arguments.job)
    if arguments.job == "test":
        run(PYTHON, "-m", "pytest", "-n", 2, "--dist", "loadfile", *arguments.options)
        return
    run(PYTHON, "-m", "gazeload", "demo", *arguments.options)
    activate = PROGRAMS / "activate"
    # On Windows, no relative path leads to another drive.
    if activate.is_relative_to(ROOT):
        activate = activate.relative_to(ROOT)
    print("\nFor these commands, first activate the environment:")
    print(f"  {activate}" if os.name == "nt" else f"  source {activate}")


if __name__ == "__main__":
    main()
