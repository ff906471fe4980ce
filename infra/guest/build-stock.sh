#!/usr/bin/env bash
# Builds a Debian disk image like a stock cloud image, and prints its path: partitions, its own boot loader, systemd,
# cloud-init and sshd, and nothing of Billet's. It needs root.
set -euo pipefail
PATH=$PATH:/usr/sbin:/sbin
cache=${XDG_CACHE_HOME:-$HOME/.cache}/billet
image=$cache/stock-guest-$(sha256sum <"$0" | cut -c1-12).qcow2
if [ -f "$image" ]; then echo "$image"; exit; fi

echo "Building a Debian guest with mmdebstrap. This takes some minutes." >&2
mkdir -p "$cache"
work=$(mktemp -d "$cache/build.XXXXXX")
trap 'rm -rf --one-file-system "$work"' EXIT
cd "$work"

packages=linux-image-cloud-amd64,systemd-sysv,udev,dbus,systemd-resolved,netplan.io,iproute2,cloud-init,cloud-guest-utils
packages+=,fdisk,e2fsprogs,openssh-server,sudo,curl,ca-certificates
mmdebstrap --quiet --variant=apt --include="$packages" bookworm root >&2
echo 'LABEL=root / ext4 defaults 0 1' >root/etc/fstab
rm -f root/etc/ssh/ssh_host_* root/etc/hostname
: >root/etc/machine-id
ln -sf ../run/systemd/resolve/stub-resolv.conf root/etc/resolv.conf
mke2fs -q -t ext4 -L root -d root root.img 1200M >&2

echo 'DEFAULT vmlinuz initrd=initrd root=LABEL=root console=ttyS0 quiet no_timer_check' >syslinux.cfg
mkfs.vfat -C boot.img 65536 >/dev/null
mcopy -i boot.img root/boot/vmlinuz-* ::vmlinuz
mcopy -i boot.img root/boot/initrd.img-* ::initrd
mcopy -i boot.img syslinux.cfg ::
syslinux boot.img
truncate -s 1266M disk.img
printf '2048,64MiB,e,*\n,,83\n' | sfdisk --quiet disk.img
dd status=none conv=notrunc if=/usr/lib/SYSLINUX/mbr.bin of=disk.img bs=440 count=1
dd status=none conv=notrunc,sparse if=boot.img of=disk.img bs=1M seek=1
dd status=none conv=notrunc,sparse if=root.img of=disk.img bs=1M seek=65
qemu-img convert -f raw -O qcow2 disk.img disk.qcow2
mv disk.qcow2 "$image"
echo "$image"
