# Every minor version of CUDA that PyPI and conda-forge offer, as nvcc-X.Y and ptxas-X.Y, since
# the marks of unoptimised code change between them. PyPI has only ptxas before CUDA 13.
toolkit_from_pypi() { # NAME REQUIREMENT...
  local name=$1 directory=$tools/toolkits/$1 tool
  shift
  [ -x "$tools/bin/ptxas-$name" ] && return
  "$tools/wheels/bin/pip" install -q --no-deps --no-compile --upgrade --target "$directory" "$@"
  for tool in nvcc ptxas; do
    find "$directory" -type f -name $tool | while read -r path; do expose "$tool-$name" "$path"; done
  done
}

toolkit_from_conda() { # VERSION
  local directory=$tools/toolkits/$1
  [ -x "$tools/bin/ptxas-$1" ] && return
  micromamba create -q -y -p "$directory" -c conda-forge "cuda-nvcc-impl=$1"
  expose "nvcc-$1" "$directory/bin/nvcc"
  expose "ptxas-$1" "$directory/bin/ptxas"
}

nvcc_wheels=(nvidia-cuda-nvcc nvidia-nvvm nvidia-cuda-crt nvidia-cuda-runtime)
for version in 13.5 13.4 13.3 13.2 13.1 13.0; do
  toolkit_from_pypi $version "${nvcc_wheels[@]/%/==$version.*}"
done
toolkit_from_pypi newest "${nvcc_wheels[@]}"
for version in 12.5 12.3; do toolkit_from_pypi $version "nvidia-cuda-nvcc-cu12==$version.*"; done
for version in 11.8 11.7; do toolkit_from_pypi $version "nvidia-cuda-nvcc-cu11==$version.*"; done
for version in 12.9 12.8 12.6 12.4 12.2 12.1 12.0; do toolkit_from_conda $version; done
