#!/bin/bash
# Builds the guest from Debian's packages: build.bash FOLDER INIT SUITE MIRROR, where INIT is busybox or systemd.
# Leaves root.ext4, vmlinux and initrd in FOLDER. Every choice here is for a quick boot under software emulation.
set -euo pipefail

installed=(apt busybox-static ethtool iproute2 kmod openssh-server procps python3 sudo tcpdump zstd)
# Not installed, but in a repository inside the image: the guest has no route out, and prepare.yml needs a source.
offered=(iperf3 nftables python3-scapy)
if [[ $2 == systemd ]]; then
    installed+=(dbus network-manager systemd-sysv systemd-zram-generator udev)
    offered+=(suricata tcpreplay)
fi

# Downloads packages, with the dependencies that the guest lacks, to a folder inside it.
download() {
    mkdir -p "$root$1/partial"
    APT_CONFIG=$MMDEBSTRAP_APT_CONFIG apt-get --yes --download-only -o "Dir::Cache::Archives=$root$1" install "${@:2}"
    rm -r "${root:?}$1/partial" "$root$1/lock"
}

offer_packages() {
    local deb
    download /srv/packages "${offered[@]}"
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
                [[ $module != *.xz ]] || chroot "$root" busybox unxz "/tmp/initrd/${module##*/}"
                echo "/busybox insmod /$(basename "$module" .xz)"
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

boot_by_busybox() {
    local program
    for program in init reboot poweroff; do
        ln -s /bin/busybox "$root/usr/sbin/$program"
    done
    printf '%s\n' '::sysinit:/etc/boot.bash' '::respawn:/usr/sbin/sshd -D -e' >"$root/etc/inittab"
}

boot_by_systemd() {
    local generator
    cat >"$root/etc/systemd/system/lab.service" <<'END'
[Unit]
Description=Keys and addresses from the lab
DefaultDependencies=no
Before=NetworkManager.service ssh.service
[Service]
Type=oneshot
RemainAfterExit=yes
ExecStart=/etc/boot.bash
[Install]
WantedBy=multi-user.target
END
    chroot "$root" systemctl enable lab.service
    # Each unit and each generator costs a second or so of every boot, and the timers' chores would fall into trials.
    chroot "$root" systemctl mask {getty,timers}.target e2scrub_reap.service getty-static.service kmod-static-nodes.service \
        modprobe@.service proc-sys-fs-binfmt_misc.automount {dev-hugepages,dev-mqueue,sys-fs-fuse-connections}.mount \
        sys-kernel-{config,debug,tracing}.mount systemd-tmpfiles-setup-dev{,-early}.service \
        systemd-{binfmt,hostnamed,journal-flush,logind,pstore,random-seed,remount-fs,udev-load-credentials}.service
    mkdir -p "$root"/etc/systemd/{system-generators,system/systemd-udev-trigger.service.d}
    for generator in "$root"/usr/lib/systemd/system-generators/systemd-*; do
        [[ $generator == *-fstab-* ]] || ln -s /dev/null "$root/etc/systemd/system-generators/${generator##*/}"
    done
    printf '%s\n' '[Service]' ExecStart= \
        'ExecStart=udevadm trigger --action=add -s pci -s virtio -s net -s block' \
        >"$root/etc/systemd/system/systemd-udev-trigger.service.d/lab.conf"
    printf '%s\n' '[zram0]' 'zram-size = ram' >"$root/etc/systemd/zram-generator.conf"
    rm -rf "$root/var/log/journal"
    # Otherwise the first boot rebuilds the caches that the packages have just built.
    touch "$root"/{etc,var}/.updated
}

configure() {
    install -m 755 "${0%/*}/boot_$init.bash" "$root/etc/boot.bash"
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
    init=$2 root=$3 folder=${3%/*}
    offer_packages
    unpack_kernel
    decompress_kernel
    make_initrd
    configure
    "boot_by_$init"
else
    folder=$1 root=$1/root
    umask 022
    mmdebstrap --variant=essential --include="${installed[*]}" \
        --customize-hook="bash ${0@Q} --customize $2 \"\$1\"" "$3" "$root" "deb $4 $3 main"
    echo 'deb [trusted=yes] file:/srv/packages ./' >"$root/etc/apt/sources.list"
    mke2fs -q -t ext4 -E lazy_itable_init=0 -d "$root" "$folder/root.ext4" 8G
    rm -r "$root"
fi
