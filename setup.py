"""The dependencies. They are here because no environment marker can tell glibc from musl."""

import platform

from setuptools import setup

dependencies = [
    "av>=18.1,<19; python_version < '3.12'",
    "av>=19.1,<20; python_version >= '3.12'",
    "filelock>=3.13",
    "numpy>=2",
    "platformdirs>=4",
    "pyopencl>=2026.1,<2027",  # the doctor's image checks need two of its private functions
    "rich>=13",
    "typer>=0.16,<0.29",  # 0.29 loads pydantic, which adds a quarter to our start-up time
]

# PoCL's wheel exists only for glibc, so asking for it would stop the install on Alpine.
if platform.system() != "Linux" or platform.libc_ver()[0] == "glibc":
    dependencies.append(
        "pocl-binary-distribution>=3.0; sys_platform == 'linux' and platform_machine == 'x86_64'"
    )

setup(install_requires=dependencies)
