"""The checks in `clients/` as commands. Each installs what it needs on first use."""

import sys
from dataclasses import dataclass, field
from pathlib import Path

from .process import ZINK
from .suites import BENCH, CACHE, tool

CLIENTS = BENCH.parent / "clients"
WGPU = {"WGPU_BACKEND_TYPE": "Vulkan", "SOFTLANE_CONFORMANCE_VERSION": "1.3.0.0"}
QT_PACKAGES = ("xvfb", "libegl1", "libgl1", "libfontconfig1", "libdbus-1-3", "libxkbcommon-x11-0", "libxcb-cursor0",
               "libxcb-icccm4", "libxcb-keysyms1", "libxcb-shape0")
BLENDER_PACKAGES = ("binutils", "libgl1", "libsm6", "libxfixes3", "libxi6", "libxkbcommon0", "libxrender1")


@dataclass
class Client:
    requirements: str = "requirements.txt"
    packages: tuple[str, ...] = ()
    variables: dict[str, str] = field(default_factory=dict)
    takes_llama_cpp: bool = False


ALL = {
    "wgpu_compute": Client(variables=WGPU),
    "vkd3d_triangle": Client(packages=("vkd3d-demos", "xvfb")),
    "zink_opengl": Client(packages=("glmark2-x11", "libgl1-mesa-dri", "mesa-utils", "xvfb"), variables=ZINK),
    "ggml_products": Client(variables={"GGML_VK_VISIBLE_DEVICES": "0"}, takes_llama_cpp=True),
    "tinygrad_training": Client(),
    "qt_quick_3d": Client("requirements-qt.txt", QT_PACKAGES),
    "blender_eevee": Client("requirements-blender.txt", BLENDER_PACKAGES),
}


def install(name: str) -> list[str]:
    """Returns the command. The check then accepts a device of any name."""
    client, scripts = ALL[name], BENCH.parent / "scripts"
    tool(scripts / "install-packages", "libvulkan1", *client.packages)
    variables = [f"{variable}={value}" for variable, value in client.variables.items()]
    command = ["env", "CLIENT_DEVICE=", *variables, str(python_with(CLIENTS / client.requirements)),
               str(CLIENTS / f"{name}.py")]
    if client.takes_llama_cpp:
        command.append(tool(scripts / "llama-cpp", CACHE / "llama-cpp").splitlines()[-1])
    return command


def python_with(requirements: Path) -> Path:
    folder = CACHE / requirements.stem
    python, installed = folder / "bin/python", folder / "installed.txt"
    if not installed.exists() or installed.read_text() != requirements.read_text():
        print(f"installing {requirements.name}", file=sys.stderr)
        tool(sys.executable, "-m", "venv", folder)
        tool(python, "-m", "pip", "install", "--requirement", requirements)
        installed.write_text(requirements.read_text())
    return python
