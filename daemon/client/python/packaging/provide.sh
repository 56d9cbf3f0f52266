#!/bin/sh
# Provides what Shardfeed needs from the operating system, if it is missing.
#
#   provide.sh libraries FOLDER   libjpeg-turbo and libdeflate; unpacked in FOLDER where they cannot be installed
#   provide.sh unpacked FOLDER    the same, but never touches the system
#   provide.sh ffmpeg | venv      the ffmpeg program; Python's venv module
set -eu

say() { echo "shardfeed: $*" >&2; }
has() { command -v "$1" >/dev/null 2>&1; }

as_root() {
    if [ "$(id -u)" = 0 ]; then
        "$@"
    elif has sudo && { sudo -n true 2>/dev/null || { [ -t 0 ] && sudo -v; }; }; then
        sudo "$@"
    else
        return 1
    fi
}

# Takes the package names of Debian, Fedora, Alpine, Arch and Homebrew.
# shellcheck disable=SC2086
install() {
    say "installing $1"
    if has apt-get; then
        as_root apt-get -qq update || true # One broken source must not stop the rest.
        as_root env DEBIAN_FRONTEND=noninteractive apt-get -qq -y -o DPkg::Lock::Timeout=300 \
            --no-install-recommends install $1
    elif has dnf; then as_root dnf -q -y install $2
    elif has apk; then as_root apk add -q $3
    elif has pacman; then as_root pacman -S --needed --noconfirm $4
    elif has brew; then brew install $5
    else return 1
    fi >&2
}

# Fetches Debian's or Ubuntu's packages with an index of its own, which takes no privileges.
unpack() (
    has apt-get || return 1
    say "unpacking libjpeg-turbo and libdeflate in $1"
    mkdir -p "$1/apt/lists/partial" "$1/include" "$1/lib" && cd "$1/apt" || return 1
    set -- -qq -o "Dir::State::lists=$PWD/lists" -o "Dir::Cache=$PWD" -o Debug::NoLocking=1
    apt-get "$@" update >&2 || true
    apt-get "$@" download libjpeg62-turbo-dev libdeflate-dev >&2 ||
        apt-get "$@" download libjpeg-turbo8-dev libdeflate-dev >&2 || return 1
    for package in ./*.deb; do dpkg-deb -x "$package" files; done
    find files/usr/include -name '*.h' -exec cp {} ../include \;
    find files/usr/lib -name '*.a' -exec cp {} ../lib \;
    cd .. && rm -rf apt
)

libraries_link() {
    # shellcheck disable=SC2086
    printf '%s\n' '#include <stdio.h>' '#include <jpeglib.h>' '#include <libdeflate.h>' \
        'int main(void) { return !jpeg_crop_scanline || !libdeflate_alloc_decompressor(); }' |
        ${CC:-cc} -w -x c -o /dev/null -I"$1/include" -L"$1/lib" ${CGO_CFLAGS:-} ${CGO_LDFLAGS:-} - \
            -ljpeg -ldeflate 2>/dev/null
}

case $1 in
libraries | unpacked)
    has go || { say "building needs Go: see https://go.dev/dl"; exit 1; }
    has "$(echo "${CC:-cc}" | cut -d' ' -f1)" || { say "building needs a C compiler: install gcc or clang"; exit 1; }
    libraries_link "$2" && exit
    if [ "$1" = libraries ]; then
        install "libjpeg-dev libdeflate-dev" "libjpeg-turbo-devel libdeflate-devel" \
            "libjpeg-turbo-dev libdeflate-dev" "libjpeg-turbo libdeflate" "jpeg-turbo libdeflate" || true
    fi
    libraries_link "$2" || { unpack "$2" && libraries_link "$2"; } || {
        say "building needs the development packages of libjpeg-turbo and libdeflate, and they could not be fetched;"
        say "install them, or name their folders in CGO_CFLAGS (-I) and CGO_LDFLAGS (-L)"
        exit 1
    }
    ;;
ffmpeg)
    has ffmpeg || install ffmpeg ffmpeg-free ffmpeg ffmpeg ffmpeg ||
        say "ffmpeg is missing and could not be installed; video files cannot be read or tested without it"
    ;;
venv)
    "${PYTHON:-python3}" -c 'import ensurepip' 2>/dev/null || install python3-venv python3 python3 python python || {
        say "the tests need Python's venv module: install python3-venv"
        exit 1
    }
    ;;
*)
    say "cannot provide $1"
    exit 2
    ;;
esac
