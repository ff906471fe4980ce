#!/usr/bin/env bash
# Builds the lab's Debian machine, and prints the folder with its disk, kernel and ssh key. It needs root.
# The machine has a bridge, mongod and the packages that billet.deb depends on, and nothing of Billet's.
set -euo pipefail
PATH=$PATH:/usr/sbin:/sbin
control=$(cd "$(dirname "$0")/../.." && pwd)/infra/debian/control
cache=${XDG_CACHE_HOME:-$HOME/.cache}/billet
depends=$(sed -n 's/ *([^)]*)//g; s/^Depends: //p' "$control" | tr -d ' ')
folder=$cache/lab-$( (cat "$0" && echo "$depends") | sha256sum | cut -c1-12)
if [ -d "$folder" ]; then echo "$folder"; exit; fi

echo "Building the lab's machine with mmdebstrap. This takes some minutes." >&2
work=$(mktemp -d "$cache/build.XXXXXX")
trap 'rm -rf --one-file-system "$work"' EXIT
cd "$work"

packages=linux-image-amd64,systemd-sysv,udev,dbus,kmod,procps,openssh-server,curl,ca-certificates
packages+=,nats-server,haproxy,docker.io,apparmor,$depends
mmdebstrap --quiet --variant=apt --include="$packages" bookworm root >&2
systemctl() { chroot root systemctl --quiet "$@"; }
systemctl disable nats-server haproxy docker docker.socket containerd nftables
systemctl mask apt-daily.timer apt-daily-upgrade.timer e2scrub_reap.service
systemctl enable systemd-networkd

cp -a "$cache/mongodb" root/opt/
ln -s /opt/mongodb/bin/mongod root/usr/local/bin/
echo 'LABEL=root / ext4 defaults 0 1' >root/etc/fstab
# As Debian's installer writes them: the machine's own name leads to a loopback address.
echo lab >root/etc/hostname
printf '127.0.0.1 localhost\n127.0.1.1 lab\n' >root/etc/hosts
: >root/etc/resolv.conf
network() { printf '%s\n' "${@:2}" >"root/etc/systemd/network/$1"; }
network eth0.network '[Match]' Name=eth0 '[Network]' Address=10.6.0.2/24
network br0.netdev '[NetDev]' Name=br0 Kind=bridge
network br0.network '[Match]' Name=br0 '[Link]' RequiredForOnline=no '[Network]' Address=10.7.0.1/24 ConfigureWithoutCarrier=yes

mkdir out
ssh-keygen -q -t ed25519 -N '' -C lab -f out/key
install -D -m 600 out/key.pub root/root/.ssh/authorized_keys
cp -L root/vmlinuz root/initrd.img out/
mke2fs -q -t ext4 -L root -d root out/disk.img 16G >&2
mv out "$folder"
echo "$folder"
