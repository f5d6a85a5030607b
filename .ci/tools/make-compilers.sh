# Oracles for the Make reader and for command lines: GNU Make 4.4, and more compilers and linkers.
apt_install automake libtool gfortran mold flang-19
if [ ! -x "$tools/bin/make-4.4" ]; then
  micromamba create -q -y -p "$tools/make-4.4" -c conda-forge make=4.4
  expose make-4.4 "$tools/make-4.4/bin/make"
fi
command -v ptxas >/dev/null || [ -x "$tools/bin/ptxas" ] || expose ptxas "$tools/cuda-13.0/bin/ptxas"
