#!/bin/bash
# Builds the guest from Debian's packages: build.bash FOLDER SUITE MIRROR
# Leaves root.ext4, vmlinux and initrd in FOLDER. Every choice here is for a quick boot under software emulation.
set -euo pipefail

readonly INSTALLED=(
    apt busybox-static ethtool iproute2 kmod openssh-server procps python3 sudo tcpdump zstd
)
# Not installed, but in a repository inside the image: the guest has no route out, and prepare.yml needs a source.
readonly OFFERED=(iperf3 nftables python3-scapy)

# Downloads packages, with the dependencies that the guest lacks, to a folder inside it.
download() {
    mkdir -p "$root$1/partial"
    APT_CONFIG=$MMDEBSTRAP_APT_CONFIG apt-get --yes --download-only -o "Dir::Cache::Archives=$root$1" install "${@:2}"
    rm -r "${root:?}$1/partial" "$root$1/lock"
}

offer_packages() {
    local deb
    download /srv/packages "${OFFERED[@]}"
    for deb in "$root"/srv/packages/*.deb; do
        dpkg-deb --field "$deb"
        printf 'Filename: ./%s\nSize: %s\nSHA256: %s\n\n' \
            "${deb##*/}" "$(stat --format %s "$deb")" "$(sha256sum <"$deb" | cut -d ' ' -f 1)"
    done >"$root/srv/packages/Packages"
}

# Unpacked rather than installed, which would bring initramfs-tools and udev.
unpack_kernel() {
    download /tmp/kernel linux-image-amd64
    dpkg-deb --extract "$root"/tmp/kernel/linux-image-[0-9]*.deb "$root/tmp/kernel/files"
    mv "$(find "$root/tmp/kernel/files" -type d -path '*/lib/modules' -print -quit)" "$root/usr/lib/"
    mv "$root"/tmp/kernel/files/boot/vmlinuz-* "$root/tmp/vmlinuz"
    rm -r "$root/tmp/kernel"
    release=$(ls "$root/usr/lib/modules")
    chroot "$root" depmod "$release"
}

header_field() {
    od --address-radix n --skip-bytes "$1" --read-bytes "$2" --format "u$2" "$root/tmp/vmlinuz"
}

# QEMU starts a plain ELF kernel too, which spares the guest seconds of decompression at each boot.
# The offsets are setup_sects, payload_offset and payload_length of the x86 boot protocol; a size trails the payload.
decompress_kernel() {
    local start=$((($(header_field 0x1f1 1) + 1) * 512 + $(header_field 0x248 4)))
    dd if="$root/tmp/vmlinuz" iflag=skip_bytes,count_bytes bs=1M status=none \
        skip="$start" count=$(($(header_field 0x24c 4) - 4)) | chroot "$root" zstd --decompress >"$folder/vmlinux"
    rm "$root/tmp/vmlinuz"
}

make_initrd() {
    local module tree=$root/tmp/initrd
    mkdir -p "$tree"/{dev,root}
    cp "$root/bin/busybox" "$tree/"
    {
        echo '#!/busybox sh'
        chroot "$root" modprobe --set-version "$release" --show-depends --all virtio_pci virtio_blk crc32c_generic ext4 |
            awk '$1 == "insmod" && !seen[$2]++ { print $2 }' |
            while read -r module; do
                cp "$root$module" "$tree/"
                echo "/busybox insmod /${module##*/}"
            done
        echo '/busybox mount -t devtmpfs dev /dev'
        echo '/busybox mount -t ext4 -o noatime /dev/vda /root'
        echo '/busybox mount -o move /dev /root/dev'
        echo 'exec /busybox switch_root /root /sbin/init'
    } >"$tree/init"
    chmod 755 "$tree/init"
    (cd "$tree" && find . | ./busybox cpio -o -H newc) >"$folder/initrd"
    rm -r "$tree"
}

configure() {
    local program
    for program in init reboot poweroff; do
        ln -s /bin/busybox "$root/usr/sbin/$program"
    done
    install -m 755 "${0%/*}/boot.bash" "$root/etc/boot.bash"
    printf '%s\n' '::sysinit:/etc/boot.bash' '::respawn:/usr/sbin/sshd -D -e' >"$root/etc/inittab"
    echo guest >"$root/etc/hostname"
    echo '127.0.0.1 localhost guest' >"$root/etc/hosts"
    : >"$root/etc/resolv.conf"
    rm "$root"/etc/ssh/ssh_host_*
    cat >"$root/etc/ssh/sshd_config" <<'END'
HostKey /run/lab/host_key
AuthorizedKeysFile /run/lab/client_key.pub .ssh/authorized_keys
AuthenticationMethods publickey
PrintMotd no
Compression no
LogLevel ERROR
Subsystem sftp internal-sftp
END
    # The password serves sudo only: sshd takes nothing but the lab's key.
    chroot "$root" useradd --create-home --shell /bin/bash --groups sudo bench
    echo bench:bench | chroot "$root" chpasswd --crypt-method SHA512
}

if [[ $1 == --customize ]]; then
    root=$2 folder=${2%/*}
    offer_packages
    unpack_kernel
    decompress_kernel
    make_initrd
    configure
else
    folder=$1 root=$1/root
    umask 022
    mmdebstrap --variant=essential --include="${INSTALLED[*]}" \
        --customize-hook="bash ${0@Q} --customize \"\$1\"" "$2" "$root" "deb $3 $2 main"
    echo 'deb [trusted=yes] file:/srv/packages ./' >"$root/etc/apt/sources.list"
    mke2fs -q -t ext4 -E lazy_itable_init=0 -d "$root" "$folder/root.ext4" 8G
    rm -r "$root"
fi
