# Tools that write or read the debug information which `check` judges.
apt_install dwz golang-go
command -v rustc >/dev/null || apt_install rustc
