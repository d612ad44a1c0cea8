# Sourced by the other scripts. `use_environment EXTRAS` makes .venv if need be, installs the project with
# those extras, and puts it on PATH. $PYTHON picks the interpreter, and $JTEMPORAL_VENV another folder.
cd "$(dirname "${BASH_SOURCE[0]}")/.."

use_environment() {
  local venv="${JTEMPORAL_VENV:-$PWD/.venv}" python="${PYTHON:-python3}"
  local stamp="$venv/.installed-$1" wanted="$PWD $(cksum < pyproject.toml)"
  if [ ! -x "$venv/bin/pip" ]; then
    "$python" -c 'import sys; sys.exit("jtemporal needs Python 3.11 or newer; set PYTHON" if sys.version_info < (3, 11) else 0)'
    "$python" -m venv "$venv"
  fi
  if [ "$(cat "$stamp" 2>/dev/null)" != "$wanted" ]; then
    echo "installing jtemporal into $venv" >&2
    "$venv/bin/pip" install --quiet --editable ".${1:+[$1]}" >&2
    for extras in "$1" ${1//,/ }; do echo "$wanted" > "$venv/.installed-$extras"; done
  fi
  export PATH="$venv/bin:$PATH"
}
