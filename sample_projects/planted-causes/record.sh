#!/usr/bin/env bash
# Times every case with its fault and without, and records it, into DIRECTORY. Needs a GPU.
# usage: record.sh DIRECTORY [KERNEL...]
set -eu
out=$(realpath -m "$1")
shift
cd "$(dirname "$0")"
mkdir -p "$out"
make -s -j"$(nproc)"
export CUDA_CACHE_DISABLE=1 # or only the first run of habits-ptx would compile

for version in planted fixed; do
  "./kernels-$version" "$@" >"$out/$version.times"
done
# The counters are read at the GPU's own clocks, as the times are.
ncu --set full --import-source yes --clock-control none --profile-from-start off -f \
  -o "$out/planted" ./kernels-planted "$@" >/dev/null

for habit in $(grep -o 'cause: [a-z-]\+$' habits/habits.cu | cut -d' ' -f2) healthy harmless-sync; do
  planted=./habits-planted
  [ "$habit" = jit-at-startup ] && planted=./habits-ptx
  "$planted" "$habit" >>"$out/habits-planted.times"
  ./habits-fixed "$habit" >>"$out/habits-fixed.times"
  nsys profile -t cuda --cudabacktrace=all:0 -f true -o "$out/$habit" "$planted" "$habit" >/dev/null
done
python habits/habits.py "$out" >"$out/torch.times"
