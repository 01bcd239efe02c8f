#!/bin/sh
# Installs or upgrades gpuwatt in /usr/local, and starts it. With --uninstall, removes it but keeps its data.
set -eu
umask 022

here=$(cd "$(dirname "$0")" && pwd)
prefix=/usr/local
manifest=lib/gpuwatt/manifest

fail() {
  echo "install.sh: $*" >&2
  exit 1
}

# Removes the installed files, except those listed in $1.
remove_installed() {
  [ -f "$prefix/$manifest" ] || return 0
  grep -vxF -f "$1" "$prefix/$manifest" | while read -r file; do
    rm -f "${prefix:?}/$file"
  done
}

copy_files() {
  while read -r file; do
    mkdir -p "$(dirname "$prefix/$file")"
    # A rename never leaves half a file, and a running daemon keeps the one that it has.
    cp -P --preserve=mode "$here/$file" "$prefix/$file.new"
    mv -f "$prefix/$file.new" "$prefix/$file"
  done <"$here/$manifest"
}

programs_start() {
  "$1/bin/gpuwattd" --version >/dev/null && "$1/bin/gpuwatt" --version >/dev/null
}

# ROCm's libraries load into the same process, and may need a newer libstdc++ or libzstd than the bundled ones. The
# system's libcurl and OpenSSL get its security updates. So each set of those goes wherever the system's own will do,
# which it does not if the loader warns of missing symbol versions, or of a library that is opened only when needed.
prefer_system_libraries() {
  for folder in "$prefix"/lib/gpuwatt/fallback/*; do
    mv "$folder" "$folder.aside"
    if warnings=$(LD_PRELOAD=libcurl.so.4 programs_start "$prefix" 2>&1) && [ -z "$warnings" ]; then
      rm -r "$folder.aside"
    else
      mv "$folder.aside" "$folder"
    fi
  done
}

install_gpuwatt() {
  programs_start "$here" || fail "these programs do not run here: they need glibc 2.35 or newer, on their own architecture"
  [ ! -e /usr/bin/gpuwattd ] || fail "a package has installed /usr/bin/gpuwattd; upgrade or remove that package instead"
  remove_installed "$here/$manifest"
  copy_files
  prefer_system_libraries
  "$prefix/lib/gpuwatt/activate"
}

uninstall_gpuwatt() {
  [ -f "$prefix/$manifest" ] || fail "this script has installed nothing in $prefix"
  if [ -d /run/systemd/system ]; then systemctl --quiet disable --now gpuwatt.service; fi
  remove_installed /dev/null
  rm -rf "$prefix/lib/gpuwatt" "$prefix/share/gpuwatt" "$prefix/share/doc/gpuwatt"
  if [ -d /run/systemd/system ]; then systemctl daemon-reload; fi
  echo "gpuwatt is removed. /etc/gpuwatt and /var/lib/gpuwatt are kept, and the cards keep their caps until a reboot."
}

case "$*" in
  "") action=install_gpuwatt ;;
  --uninstall) action=uninstall_gpuwatt ;;
  *) fail "usage: sudo ./install.sh [--uninstall]" ;;
esac
[ "$(id -u)" = 0 ] || fail "run this as root; or run bin/gpuwattd and bin/gpuwatt from this folder, without installing"
"$action"
