"""Gathers the programs and every DLL that they need, without their symbols."""

import re
from collections.abc import Iterable
from pathlib import Path

from programs import BundleError, output_of
from workshop import TARGET

#: Every Windows 10 has these. The N editions have no Media Foundation, so its DLLs are not among them.
SYSTEM_DLLS = {
    f"{name}.dll"
    for name in """
        advapi32 authz bcrypt cfgmgr32 comctl32 comdlg32 crypt32 d2d1 d3d11 d3d12 d3d9 dbghelp dnsapi dwmapi dwrite dxgi
        gdi32 imm32 iphlpapi kernel32 mpr msvcrt ncrypt netapi32 normaliz ntdll ole32 oleaut32 powrprof propsys psapi
        rpcrt4 secur32 setupapi shcore shell32 shlwapi user32 userenv uxtheme version winhttp winmm ws2_32
        wtsapi32
    """.split()
} | {"winspool.drv"}


def compiler_file(name: str) -> Path:
    """A file of the compiler's own runtime. The path is relative if there is none."""
    return Path(output_of(f"{TARGET}-g++-posix", f"-print-file-name={name}").strip())


def imports_of(file: Path) -> list[str]:
    names = re.findall(r"^\tDLL Name: (.*)$", output_of(f"{TARGET}-objdump", "-p", file), re.M)
    return [name for name in names if name.lower() not in SYSTEM_DLLS and not name.lower().startswith("api-ms-win-")]


def gather(wanted: Iterable[tuple[str, Path]], built: Iterable[Path], target: Path) -> dict[Path, Path]:
    """Copies each file to its name below `target`, and its imports to `target`. Gives each copy's origin."""
    known = {file.name.lower(): file for file in built}
    origins: dict[Path, Path] = {}
    waiting = list(wanted)
    while waiting:
        name, origin = waiting.pop()
        if (copy := target / name) in origins:
            continue
        origins[copy] = origin
        copy.parent.mkdir(parents=True, exist_ok=True)
        # cmake/Toolchain.cmake says why sections lie on whole pages.
        output_of(f"{TARGET}-objcopy", "--strip-unneeded", "--file-alignment=4096", origin, copy)
        for needed in imports_of(copy):
            found = known.get(needed.lower()) or compiler_file(needed)
            if not found.is_absolute():
                raise BundleError(
                    f"{origin} imports {needed}, which is neither built nor known as a part of Windows. "
                    "Give it a recipe, or add it to SYSTEM_DLLS in tools/windows/dlls.py."
                )
            waiting.append((found.name, found))
    return origins
