import os
import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

from thinkingbox.search.libraries import FOR_ONNX, REQUIREMENTS

USE = """
import sys
from thinkingbox.core.errors import ThinkingBoxError
from thinkingbox.search import libraries

try:
    libraries.provide(sys.argv[1:], lambda: print("installing"))
except ThinkingBoxError as error:
    sys.exit(str(error))
import idna
print(idna.__version__)
"""


def use(folder, requirement):
    offline = {"UV_OFFLINE": "1", "UV_NO_CACHE": "1", "UV_FIND_LINKS": str(folder), "THINKINGBOX_CACHE": str(folder)}
    command = [sys.executable, "-c", USE, requirement]
    return subprocess.run(command, env=os.environ | offline, capture_output=True, text=True)


def test_what_is_installed_on_first_use_is_the_extra():
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
    assert project["optional-dependencies"]["search"] == sorted([*REQUIREMENTS, *FOR_ONNX])


def test_libraries_are_installed_once_and_only_if_ours_do_not_fit(tmp_path):
    assert use(tmp_path, "idna>=3,<900").stdout.startswith("3.")
    refused = use(tmp_path, "idna>=900,<901").stderr
    assert "needs the network once" in refused and "thinkingbox[search]" in refused and "Traceback" not in refused

    with zipfile.ZipFile(tmp_path / "idna-900-py3-none-any.whl", "w") as wheel:
        wheel.writestr("idna.py", "__version__ = 900")
        wheel.writestr("idna-900.dist-info/METADATA", "Metadata-Version: 2.1\nName: idna\nVersion: 900\n")
        wheel.writestr("idna-900.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr("idna-900.dist-info/RECORD", "")
    assert [use(tmp_path, "idna>=900,<901").stdout for _ in range(2)] == ["installing\n900\n", "900\n"]
