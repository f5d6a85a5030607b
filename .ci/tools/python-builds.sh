# torch's real cpp_extension and current setuptools, in an environment of their own.
if [ ! -x "$tools/bin/torch-python" ]; then
  python3 -m venv "$tools/torch"
  "$tools/torch/bin/pip" install -q --upgrade torch==2.14.1 ninja numpy setuptools wheel
  expose torch-python "$tools/torch/bin/python"
fi

# Cargo, and the cc crate as Debian vendors it, so that no test downloads a crate.
apt_install librust-cc-dev
command -v cargo >/dev/null || apt_install cargo
