# Build systems that `buildaudit build` is tested with.
apt_install autoconf automake libtool libtool-bin scons
if [[ ! -x $tools/uv/bin/uv ]]; then
  python3 -m venv "$tools/uv"
  "$tools/uv/bin/pip" install -q uv
fi
expose uv "$tools/uv/bin/uv"
