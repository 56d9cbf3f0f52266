#!/bin/sh
# Provides what Shardfeed needs from the operating system, if it is missing.
#
#   provide.sh libraries FOLDER   libjpeg-turbo and libdeflate; unpacked in FOLDER where they cannot be installed
#   provide.sh unpacked FOLDER    the same, but never touches the system
#   provide.sh venv FOLDER        a Python environment with pip
#   provide.sh ffmpeg             the ffmpeg program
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

# Unpacks the packages that match a pattern in FOLDER/files. With an index of its own, apt takes no privileges.
fetch() (
    has apt-get && mkdir -p "$1/lists/partial" && cd "$1" || return 1
    pattern=$2
    set -- -qq -o "Dir::State::lists=$PWD/lists" -o "Dir::Cache=$PWD" -o Debug::NoLocking=1
    apt-get "$@" update >&2 || true
    apt-get "$@" download "$pattern" >&2 || return 1
    for package in ./*.deb; do dpkg-deb -x "$package" files || return 1; done
)

unpack_libraries() {
    say "unpacking libjpeg-turbo and libdeflate in $1"
    fetch "$1/apt" '^(libjpeg62-turbo|libjpeg-turbo8|libdeflate)-dev$' && mkdir -p "$1/include" "$1/lib" || return 1
    find "$1/apt/files/usr/include" -name '*.h' -exec cp {} "$1/include" \;
    find "$1/apt/files/usr/lib" -name '*.a' -exec cp {} "$1/lib" \;
    mkdir -p "$1/doc" && cp -R "$1/apt/files/usr/share/doc/." "$1/doc" # for a wheel's notices
    rm -rf "$1/apt"
}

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
    libraries_link "$2" || { unpack_libraries "$2" && libraries_link "$2"; } || {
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
    python=${PYTHON:-python3}
    "$python" -c 'import ensurepip' 2>/dev/null && exec "$python" -m venv "$2"
    # Debian and Ubuntu ship Python without pip, which can install itself from its wheel.
    "$python" -m venv --without-pip "$2"
    fetch "$2/apt" '^python3-pip-whl$' || { say "the tests need Python's ensurepip: install python3-venv"; exit 1; }
    pip=$(find "$2/apt/files" -name 'pip-*.whl')
    "$2/bin/python" "$pip/pip" install -q --no-index "$pip"
    rm -rf "$2/apt"
    ;;
*)
    say "cannot provide $1"
    exit 2
    ;;
esac
