# What .ci/windows and .ci/arm share. Each defines `target_python` and `target_vidkernel`.
set -euo pipefail
checkout=$(cd "$(dirname "$0")/.." && pwd)
environment=$(realpath -m "${1:-${XDG_CACHE_HOME:-$HOME/.cache}/vidkernel-ci/$(basename "$0")}")
mkdir -p "$environment"
export CI=true  # a missing device then fails, where it would otherwise skip
unset PYTHONDONTWRITEBYTECODE PYTHONPATH
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

step() { printf '\n== %s (at %s s)\n' "$1" "$SECONDS"; }

install_system_packages() {
    local as_root packages=(git python3-venv ca-certificates "$@")
    dpkg --status "${packages[@]}" &>/dev/null && return
    as_root=$([ "$(id -u)" = 0 ] || echo sudo)
    $as_root apt-get update -qq
    $as_root env DEBIAN_FRONTEND=noninteractive \
        apt-get install -y -qq --no-install-recommends "${packages[@]}" >/dev/null
}

# Sets `wheel`. It is built from a copy, so that nothing stale in build/ can get into it.
build_wheel() {
    if [ ! -x "$environment/tools/bin/uv" ]; then
        /usr/bin/python3 -m venv "$environment/tools"
        "$environment/tools/bin/pip" install -q uv
    fi
    mkdir source
    git -C "$checkout" ls-files -z --cached --others --exclude-standard |
        tar -C "$checkout" -c --null --files-from - --ignore-failed-read | tar -C source -x
    "$environment/tools/bin/pip" wheel -q --no-deps --wheel-dir . ./source
    wheel=$(echo vidkernel-*.whl)
}

run_main_job() {
    target_vidkernel devices | grep -v '^      '
    target_vidkernel transcode source/media/sample.mp4 out.mp4 --vf vflip --json >report.json
    /usr/bin/python3 - <<'PYTHON'
import json, sys

report = json.load(open("report.json"))
print(report["frames"], "frames on", report["device"])
if report["memory"] not in ("buffer", "image"):
    sys.exit("The job did not run on an OpenCL device.")
PYTHON
    target_vidkernel verify source/media/sample.mp4 out.mp4 --vf vflip
}

run_tests() {
    (cd source && target_python -m pytest -q --durations 5 tests/api/test_portable.py "$@")
}
