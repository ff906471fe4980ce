#!/usr/bin/env bash
# Builds a Debian disk image like a vendor's cloud image, and prints its path: partitions, GRUB, systemd, cloud-init and
# sshd, and nothing of Billet's. It needs root. The two kinds differ in the ways that vendors' images do:
#   bios  boots by BIOS, and has netplan and systemd-resolved, as Debian's and Ubuntu's images do
#   uefi  boots only by UEFI, and has NetworkManager, as Fedora's and its relatives' do
set -euo pipefail
PATH=$PATH:/usr/sbin:/sbin
kind=${1:-bios}
cache=${XDG_CACHE_HOME:-$HOME/.cache}/billet
image=$cache/stock-guest-$kind-$(sha256sum <"$0" | cut -c1-12).qcow2
if [ -f "$image" ]; then echo "$image"; exit; fi

packages=linux-image-cloud-amd64,systemd-sysv,udev,dbus,iproute2,cloud-init,cloud-guest-utils
packages+=,fdisk,e2fsprogs,openssh-server,sudo,curl,ca-certificates
case $kind in
  # etcd is for its example, since a test's guests reach no mirror.
  bios) packages+=,grub-pc-bin,systemd-resolved,netplan.io,etcd-server,etcd-client ;;
  uefi) packages+=,grub-efi-amd64-bin,network-manager ;;
  *) echo "usage: $0 [bios|uefi]" >&2; exit 2 ;;
esac

echo "Building a Debian guest for $kind with mmdebstrap. This takes some minutes." >&2
mkdir -p "$cache"
work=$(mktemp -d "$cache/build.XXXXXX")
trap 'rm -rf --one-file-system "$work"' EXIT
cd "$work"

mmdebstrap --quiet --variant=apt --include="$packages" bookworm root >&2
echo 'LABEL=root / ext4 defaults 0 1' >root/etc/fstab
rm -f root/etc/ssh/ssh_host_* root/etc/hostname root/etc/resolv.conf
: >root/etc/machine-id
mkdir -p root/boot/grub
cat >root/boot/grub/grub.cfg <<'END'
linux /vmlinuz root=LABEL=root console=ttyS0 quiet no_timer_check
initrd /initrd.img
boot
END

grub() { chroot root grub-mkimage -O "$1" -p "$2/boot/grub" normal linux ext2 "${@:3}"; }
put() { dd status=none conv=notrunc,sparse of=disk.img "$@"; }
truncate -s 1266M disk.img
if [ "$kind" = bios ]; then
  ln -s ../run/systemd/resolve/stub-resolv.conf root/etc/resolv.conf
  rm root/etc/systemd/system/multi-user.target.wants/etcd.service
  echo '65MiB,,83,*' | sfdisk --quiet disk.img
  put if=root/usr/lib/grub/i386-pc/boot.img bs=440 count=1
  grub i386-pc '(hd0,msdos1)' biosdisk part_msdos >core.img
  put if=core.img bs=512 seek=1
else
  echo 'system_info: { network: { renderers: [network-manager] } }' >root/etc/cloud/cloud.cfg.d/90-network-manager.cfg
  printf 'label: gpt\n1MiB,64MiB,uefi\n,,linux\n' | sfdisk --quiet disk.img
  grub x86_64-efi '(hd0,gpt2)' part_gpt efi_gop >BOOTX64.EFI
  mkfs.vfat -C efi.img 65536 >/dev/null
  mmd -i efi.img ::EFI ::EFI/BOOT
  mcopy -i efi.img BOOTX64.EFI ::EFI/BOOT/
  put if=efi.img bs=1M seek=1
fi
mke2fs -q -t ext4 -L root -d root root.img 1200M >&2
put if=root.img bs=1M seek=65
qemu-img convert -f raw -O qcow2 disk.img disk.qcow2
mv disk.qcow2 "$image"
echo "$image"
