#!/usr/bin/env bash
# Builds a tiny bootable qcow2 image from Debian's cloud kernel and busybox, and prints its path.
# It needs no root: the packages are unpacked, not installed.
set -euo pipefail
PATH=$PATH:/usr/sbin:/sbin
here=$(cd "$(dirname "$0")" && pwd)
cache=${XDG_CACHE_HOME:-$HOME/.cache}/billet
image=$cache/tiny-guest-$(cat "$here/build.sh" "$here/init" | sha256sum | cut -c1-12).qcow2
if [ -f "$image" ]; then echo "$image"; exit; fi

echo "Building the tiny guest from Debian's linux-image-cloud-amd64, busybox-static and isolinux (unpacked, not installed)." >&2
mkdir -p "$cache"
work=$(mktemp -d "$cache/build.XXXXXX")
trap 'rm -rf "$work"' EXIT
cd "$work"
mkdir -p lists/partial root/{bin,sbin,etc,modules} iso/isolinux

apt=(-qq -o "Dir::State::lists=$work/lists" -o "Dir::Cache=$work" -o "APT::Sandbox::User=$(id -un)" -o APT::Architecture=amd64)
apt-get "${apt[@]}" -o APT::Update::Post-Invoke::= update >&2 2>apt.log || { cat apt.log >&2; exit 1; }
kernel=$(apt-cache "${apt[@]}" depends linux-image-cloud-amd64 | awk '/Depends: linux-image/ && !seen++ {print $2}')
apt-get "${apt[@]}" download "$kernel" busybox-static isolinux syslinux-common >&2
for package in *.deb; do dpkg-deb -x "$package" unpacked; done

cp "$(find unpacked -type f -path '*bin/busybox')" root/bin/
install -m 755 "$here/init" root/init
# In dependency order. A driver that is built into the kernel has no file.
order=10
for name in virtio_ring virtio virtio_pci_modern_dev virtio_pci_legacy_dev virtio_pci virtio_blk failover net_failover \
  virtio_net virtio_balloon cdrom isofs button evdev watchdog wdat_wdt; do
  find unpacked -name "$name.ko*" -exec sh -c 'cp "$1" "root/modules/$2-${1##*/}"' sh {} $((order++)) \;
done
# busybox cannot make or grow an ext4 file system.
for tool in mkfs.ext4 resize2fs; do
  cp -L "$(command -v $tool)" root/sbin/
  ldd "$(command -v $tool)" | grep -o '/[^ ]*' | xargs cp -L --parents -t root
done

(cd root && find . | bin/busybox cpio -o -H newc -R 0:0 2>/dev/null) | gzip >iso/initrd
cp unpacked/boot/vmlinuz-* iso/vmlinuz
cp unpacked/usr/lib/ISOLINUX/isolinux.bin unpacked/usr/lib/syslinux/modules/bios/ldlinux.c32 iso/isolinux/
echo 'DEFAULT /vmlinuz initrd=/initrd console=ttyS0 quiet panic=-1 no_timer_check cryptomgr.notests' >iso/isolinux/isolinux.cfg
xorriso -report_about SORRY -as mkisofs -quiet -o disk.iso -b isolinux/isolinux.bin -no-emul-boot -boot-load-size 4 -boot-info-table \
  -isohybrid-mbr unpacked/usr/lib/ISOLINUX/isohdpfx.bin iso 2>xorriso.log || { cat xorriso.log >&2; exit 1; }
qemu-img convert -f raw -O qcow2 disk.iso disk.qcow2
mv disk.qcow2 "$image"
echo "$image"
