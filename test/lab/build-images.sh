#!/usr/bin/env bash
# Builds the file systems of three images from Debian's and conda-forge's packages, and prints their folder. They stand in
# for node, nats and mongo, since the lab reaches no registry. It needs root.
set -euo pipefail
PATH=$PATH:/usr/sbin:/sbin
cache=${XDG_CACHE_HOME:-$HOME/.cache}/billet
folder=$cache/lab-images-$(sha256sum <"$0" | cut -c1-12)
if [ -d "$folder" ]; then echo "$folder"; exit; fi
work=$(mktemp -d "$cache/build.XXXXXX")
trap 'rm -rf --one-file-system "$work"' EXIT
cd "$work"

# Copies a program into a folder, with the libraries that it loads.
with_libraries() { (echo "$1" && ldd "$1" | grep -o '/[^ ]*') | xargs cp -L --parents -t "$2"; }

mmdebstrap --quiet --variant=apt --include=openssl bookworm node >&2
: >node/etc/apt/sources.list
chroot node useradd --create-home --uid 1000 node
cp -a "$cache"/node-24/{bin/{node,npm},lib} node/usr/local/
mv node/usr/local/{node,npm} node/usr/local/bin/
mkdir -p nats/tmp mongo/{tmp,data/db,usr/bin} out
with_libraries "$(command -v nats-server)" nats
ln -s "$(command -v nats-server)" nats/nats-server
with_libraries "$cache/mongodb/bin/mongod" mongo
ln -s "$cache/mongodb/bin/mongod" mongo/usr/bin/
for image in node nats mongo; do tar -C $image -cf out/$image.tar .; done
mv out "$folder"
echo "$folder"
