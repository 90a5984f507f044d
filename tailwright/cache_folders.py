"""Give PyTensor and matplotlib temporary folders if their own cannot be written, as in a read-only home.

PyTensor refuses to be imported without one, and matplotlib prints warnings. Both read their settings from the
environment when they are imported, and worker processes inherit it.
"""

import atexit
import os
import shlex
import shutil
import sys
import tempfile
from configparser import Error as ConfigError
from configparser import RawConfigParser
from contextlib import suppress
from pathlib import Path


def replace_unwritable_folders() -> None:
    if "pytensor" not in sys.modules and not all(map(_is_writable, _pytensor_folders())):
        with suppress(OSError):  # with no temporary folder either, PyTensor will say what is wrong
            folder = _temporary_folder()
            flags = [f"base_compiledir={folder}", f"compiledir={folder / 'compiled'}"]
            # Of two flags with one name, the later counts.
            os.environ["PYTENSOR_FLAGS"] = ",".join(
                [os.getenv("PYTENSOR_FLAGS", ""), *map(shlex.quote, flags)]
            )
    if "matplotlib" not in sys.modules and not all(map(_is_writable, _matplotlib_folders())):
        with suppress(OSError):
            os.environ["MPLCONFIGDIR"] = str(_temporary_folder())


def _pytensor_folders() -> list[str]:
    settings = _pytensor_settings()
    local = os.getenv("LOCALAPPDATA") if sys.platform == "win32" else None
    base = settings.get("base_compiledir", f"{local}/PyTensor" if local else "~/.pytensor")
    if "compiledir" in settings:
        return [f"{base}/numba", settings["compiledir"]]
    # Its name depends on the platform. Another user may have made it, by running as root.
    existing = []
    with suppress(OSError, RuntimeError):
        existing = [str(folder) for folder in Path(base).expanduser().glob("compiledir_*")]
    return [base, f"{base}/numba", *existing]


def _pytensor_settings() -> dict[str, str]:
    settings = {}
    with suppress(ConfigError, ValueError, RuntimeError):  # PyTensor reports a mistake in them
        files = RawConfigParser()
        names = os.getenv("PYTENSORRC", "~/.pytensorrc").split(os.pathsep)
        files.read([Path(name).expanduser() for name in names])
        if files.has_section("global"):
            settings = dict(files["global"])
        flags = shlex.shlex(os.getenv("PYTENSOR_FLAGS", ""), posix=True)
        flags.whitespace, flags.whitespace_split = ",", True
        for flag in flags:
            name, _, value = flag.strip().partition("=")
            settings[name] = value
    return settings


def _matplotlib_folders() -> list[str]:
    if chosen := os.getenv("MPLCONFIGDIR"):
        return [chosen]
    if sys.platform == "linux":
        homes = (os.getenv("XDG_CONFIG_HOME") or "~/.config", os.getenv("XDG_CACHE_HOME") or "~/.cache")
        return [f"{home}/matplotlib" for home in homes]
    return ["~/.matplotlib"] if sys.platform == "darwin" else []


def _is_writable(folder: str) -> bool:
    if "%(" in folder:  # a pattern, which PyTensor fills in
        return True
    try:
        path = Path(folder).expanduser()
        path.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=path).close()
    except OSError, RuntimeError:  # the second is for a user with no home
        return False
    return True


def _temporary_folder() -> Path:
    folder = Path(tempfile.mkdtemp(prefix="tailwright-cache-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder
