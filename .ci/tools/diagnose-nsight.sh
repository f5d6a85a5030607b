# Nsight Compute, which also holds Nsight Systems' command line. Reading reports needs no GPU.
if [ ! -x "$tools/bin/nsys" ]; then
  [ -x "$tools/nsight/bin/ncu" ] ||
    micromamba create -q -y -p "$tools/nsight" -c conda-forge nsight-compute
  expose ncu "$tools/nsight/bin/ncu"
  expose nsys "$(find "$tools/nsight" -type f -path '*/target-linux-*/nsys' | head -n 1)"
fi
