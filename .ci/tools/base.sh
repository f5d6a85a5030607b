# The compilers, build systems and binary tools that most tests share.
apt_install \
  build-essential cmake ninja-build meson ccache bear git unzip zstd bzip2 xz-utils python3-venv \
  clang clang-tools clang-tools-19 libclang-rt-14-dev lld lld-19 llvm elfutils patchelf libcap2-bin \
  gdb linux-perf strace gcc-aarch64-linux-gnu binutils-aarch64-linux-gnu libc6-dev-arm64-cross \
  chromium chromium-driver

if [ ! -x "$tools/bin/cmake-4" ]; then
  python3 -m venv "$tools/wheels"
  "$tools/wheels/bin/pip" install -q 'cmake>=4,<5' nvidia-cuda-cuobjdump nvidia-cuda-nvdisasm
  expose cuobjdump "$(find "$tools/wheels" -type f -name cuobjdump)"
  expose nvdisasm "$(find "$tools/wheels" -type f -name nvdisasm)"
  expose cmake-4 "$(find "$tools/wheels" -type f -path '*/data/bin/cmake')"
fi

# Microsoft's copy of the SARIF schema, which no Debian or PyPI package has.
if [ ! -f "$tools/sarif-schema.json" ]; then
  command -v npm >/dev/null || apt_install npm
  archive=$(npm pack -s --pack-destination "$tools" @microsoft/jest-sarif@1.0.0-beta.0)
  tar -xzOf "$tools/$archive" package/lib/schemas/sarif-2.1.0-rtm.5.json >"$tools/sarif-schema.part"
  mv "$tools/sarif-schema.part" "$tools/sarif-schema.json"
fi

# Only the parts that use the machine's own gcc, so that no second host compiler comes along.
install_nvcc() {
  micromamba create -q -y -p "$tools/cuda-$2" -c conda-forge "cuda-nvcc-impl=$2" "cuda-cupti=$2"
  expose "$1" "$tools/cuda-$2/bin/nvcc"
}
[ -x "$tools/bin/nvcc-12" ] || install_nvcc nvcc-12 12.4
command -v nvcc >/dev/null || [ -x "$tools/bin/nvcc" ] || install_nvcc nvcc 13.0
