# Windows Python under Wine, with buildaudit's dependencies, as the command `windows-python`.
apt_install wine wine64
if [ ! -x "$tools/bin/windows-python" ]; then
  CONDA_SUBDIR=win-64 micromamba create -q -y -p "$tools/windows" -c conda-forge --platform win-64 python=3.11
  python3 -m pip install -q --target "$tools/windows/Lib/site-packages" --upgrade \
    --platform win_amd64 --python-version 3.11 --only-binary :all: \
    click colorama cramjam msgpack pyelftools tomli zstandard
  cat >"$tools/bin/windows-python" <<END
#!/bin/sh
export WINEPREFIX="$tools/wine" WINEDEBUG=-all WINEPATH='Z:$tools/windows/Library/bin'
exec wine "$tools/windows/python.exe" "\$@"
END
  chmod +x "$tools/bin/windows-python"
  # The first start makes Wine's directory. Python under Wine may refuse streams that are not pipes.
  true | "$tools/bin/windows-python" -c pass 2>&1 | cat
fi
