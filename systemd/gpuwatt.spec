# scripts/package passes the version, the release, and the folder in which it has staged the files.
Name: gpuwatt
Version: %{gpuwatt_version}
Release: %{gpuwatt_release}
Summary: GPU telemetry and power-cap daemon
License: MIT
# It is opened at run time. rpmbuild finds the libraries that are linked, OpenSSL among them.
Requires: libcurl.so.4()(64bit)
Requires: tzdata
Requires(post): shadow-utils, systemd
Requires(preun): systemd
# For https, and the names of GPUs.
Recommends: ca-certificates, hwdata, libdrm

%global __provides_exclude_from ^/usr/lib/gpuwatt/
%global _build_id_links none
%global debug_package %{nil}
%global __os_install_post %{nil}

%description
gpuwatt watches the GPUs of a training box, keeps their power caps where the
owner wants them, and measures what a cap costs in speed. It has a REST API,
Prometheus metrics, a web page and a command.

%install
cp -a %{staged}/. %{buildroot}

%post
getent group gpuwatt >/dev/null || groupadd --system gpuwatt
# A webhook's URL is a secret, in the copies that rpm and editors leave too. rpm leaves an edited file's mode alone.
chmod o= /etc/gpuwatt/gpuwatt.toml* || true
# Only at the first install, so an administrator's `systemctl disable` outlasts upgrades.
if [ "$1" = 1 ]; then systemctl --quiet enable gpuwatt.service || true; fi
# The old daemon runs until this moment, and the caps stay on the cards across it.
if [ -d /run/systemd/system ]; then
  systemctl daemon-reload || true
  if systemctl --quiet is-enabled gpuwatt.service || systemctl --quiet is-active gpuwatt.service; then
    systemctl restart gpuwatt.service || echo "gpuwatt did not start: see journalctl -u gpuwatt" >&2
  fi
fi

%preun
if [ "$1" = 0 ]; then
  systemctl --quiet disable gpuwatt.service || true
  if [ -d /run/systemd/system ]; then systemctl stop gpuwatt.service || true; fi
fi

%postun
if [ "$1" = 0 ] && [ -d /run/systemd/system ]; then systemctl daemon-reload || true; fi

%files
%dir /etc/gpuwatt
%attr(0600,root,root) %config(noreplace) /etc/gpuwatt/gpuwatt.toml
/usr/bin/gpuwatt
/usr/bin/gpuwattd
/usr/lib/gpuwatt
/usr/lib/systemd/system/gpuwatt.service
/usr/lib/sysusers.d/gpuwatt.conf
/usr/share/bash-completion/completions/gpuwatt
/usr/share/fish/vendor_completions.d/gpuwatt.fish
/usr/share/zsh/site-functions/_gpuwatt
/usr/share/gpuwatt
/usr/share/man/man*/gpuwatt*
%doc /usr/share/doc/gpuwatt
