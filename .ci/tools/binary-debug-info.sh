# Tools that write or read the debug information which `check` judges.
apt_install dwz golang-go rustc
