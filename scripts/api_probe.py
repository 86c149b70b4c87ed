"""Describes a set of cuDNN headers as the compiler sees them.

The preprocessed text gives the names. A generated program then prints each name's type, value
and layout, so that spelling, order and comments do not matter.
"""

import os
import re
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

ROOT = Path(__file__).resolve().parents[1]

# By kind and name, the type, value or layout.
Facts = dict[tuple[str, str], str]

_PROGRAM = r"""
#include <cxxabi.h>
#include <cstddef>
#include <cstdio>
#include <typeinfo>
#define NAME(x) abi::__cxa_demangle(typeid(x).name(), nullptr, nullptr, nullptr)
#define FUNCTION(f) std::printf("function\t" #f "\t%s\n", NAME(decltype(f)));
#define TYPE(t) std::printf("type\t" #t "\t%s\n", NAME(t*));
#define LAYOUT(t) \
  std::printf("layout\t" #t "\t%zu bytes aligned to %zu\n", sizeof(t), alignof(t));
#define VALUE(kind, v) \
  std::printf(kind "\t" #v "\t%s ", NAME(decltype(v))), show(v);
#define FIELD(t, f) \
  std::printf("field\t" #t "." #f "\t%s at %zu\n", NAME(decltype(t::f)), offsetof(t, f));
void show(double value) { std::printf("%.17g\n", value); }
template <std::size_t N> void show(const char (&text)[N]) { std::puts(text); }
int main() {
"""

# Stands in for CUDA's headers, so that NVIDIA's cuDNN headers compile without a toolkit.
_CUDA = f"""
#pragma once
#include "{ROOT}/include/glassdnn/platform.h"
#undef CUDNN_DEPRECATED
#undef CUDNN_DEPRECATED_ENUM
#define __LIBRARY_TYPES_H__
"""

# Macros that stand for attributes or calling conventions, not for values.
_NOT_VALUES = re.compile(r"CUDNN_DEPRECATED\w*|\w+_H_")


class ProbeError(RuntimeError):
    """The headers are missing, or do not compile."""


@dataclass
class Names:
    functions: set[str] = field(default_factory=set)
    typedefs: set[str] = field(default_factory=set)
    enumerators: set[str] = field(default_factory=set)
    macros: set[str] = field(default_factory=set)  # With arguments, if they take any.
    fields: dict[str, list[str]] = field(default_factory=dict)  # Enums have an empty list.


def headers_in(include: Path) -> list[Path]:
    """NVIDIA ships each header a second time, with the major version in its name."""
    return sorted(path for path in include.glob("cudnn*.h") if not re.search(r"_v\d+$", path.stem))


def declared_names(*headers: Path) -> Names:
    """What including `headers` declares of the API."""
    text = _compile(headers, "", "-xc", "-E", "-P").stdout
    names = Names()
    names.functions = set(re.findall(r"\b((?:cudnn|glassdnn)[A-Z]\w*)\s*\((?!\s*\*)", text))
    names.typedefs = set(re.findall(r"\bcudnn\w+_t\b", text))
    for body in re.findall(r"\benum\b[^{;()]*{([^}]*)}", text):
        names.enumerators.update(re.findall(r"(?:^|,)\s*(\w+)", body))
    for body, name in re.findall(r"typedef (?:enum|struct)[^{;]*{([^}]*)}\s*(cudnn\w+)", text):
        names.fields[name] = re.findall(r"(\w+)(?:\[\d+\])*;", body)
    macros = _compile(headers, "", "-xc", "-E", "-dM").stdout
    for name, parameters in re.findall(r"#define (CUDNN_\w+)(\([^)]*\))?(?= \S)", macros):
        arguments = ", ".join(["3007", *["21"] * parameters.count(",")])
        if not _NOT_VALUES.fullmatch(name):
            names.macros.add(f"{name}({arguments})" if parameters else name)
    return names


def describe(include: Path) -> Facts:
    """All that the cuDNN headers in that folder declare."""
    headers = headers_in(include)
    if not headers:
        raise ProbeError("there are no cuDNN headers")
    names = declared_names(*headers)
    lines = [f"FUNCTION({name})" for name in names.functions]
    lines += [f"TYPE({name})" for name in names.typedefs]
    lines += [f'VALUE("enumerator", {name})' for name in names.enumerators]
    lines += [f'VALUE("macro", {name})' for name in names.macros]
    for name, fields in names.fields.items():
        lines += [f"LAYOUT({name})", *(f"FIELD({name}, {member})" for member in fields)]
    with TemporaryDirectory() as folder:
        source, probe = _PROGRAM + "\n".join(lines) + "\n}\n", Path(folder, "probe")
        warnings = _compile(headers, source, "-xc++", "-DCUDNN_WARN_DEPRECATED", "-o", probe).stderr
        rows = subprocess.check_output([probe], text=True).splitlines()
    facts = {(kind, name): text for kind, name, text in (row.split("\t") for row in rows)}
    for name in re.findall(r"(\w+)(?:\([^'\n]*)?' is deprecated", warnings):
        facts["deprecation", name] = ""
    return facts


def differences(ours: Facts, theirs: Facts) -> dict[tuple[str, str], tuple[str | None, str | None]]:
    return {
        key: (ours.get(key), theirs.get(key))
        for key in ours.keys() | theirs.keys()
        if ours.get(key) != theirs.get(key)
    }


def _compile(
    headers: Sequence[Path], body: str, *flags: str | Path
) -> subprocess.CompletedProcess[str]:
    with TemporaryDirectory() as cuda:
        Path(cuda, "cuda_runtime_api.h").write_text(_CUDA)
        for name in "library_types.h", "cuda_runtime.h", "driver_types.h":
            Path(cuda, name).write_text("#include <cuda_runtime_api.h>\n")
        search = [f"-I{folder}" for folder in (cuda, headers[0].parent)]
        result = subprocess.run(
            ["c++", "-DGLASSDNN_NO_CUDA_HEADERS", *search, *flags, "-"],
            input="".join(f'#include "{header.absolute()}"\n' for header in headers) + body,
            env={**os.environ, "LC_ALL": "C"},
            capture_output=True,
            text=True,
            check=False,
        )
    if result.returncode:
        errors = re.findall(r".*error.*", result.stderr)
        raise ProbeError("\n".join(["the headers do not compile:", *errors]))
    return result
