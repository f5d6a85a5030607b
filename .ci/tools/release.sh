# Packages and images to read, and the tools that publish and serve debug files.
apt_install debuginfod iproute2 dwz rpm cpio umoci skopeo

if [ ! -x "$tools/bin/sentry-cli" ]; then
  python3 -m venv "$tools/publishing"
  "$tools/publishing/bin/pip" install -q twine sentry-cli
  expose twine "$tools/publishing/bin/twine"
  expose sentry-cli "$tools/publishing/bin/sentry-cli"
fi
