# shellcheck shell=bash
# What the scripts share. Sourcing it moves to the project's root.

cd "$(dirname "${BASH_SOURCE[0]}")/.." || exit 1

# shellcheck disable=SC2034 # The scripts that source this use it.
readonly -a build_packages=(
    ca-certificates libmicrohttpd-dev libcurl4-openssl-dev libssl-dev libsqlite3-dev libpq-dev libidn2-dev libcbor-dev
)

fail() {
    echo "$*" >&2
    exit 1
}

# Runs a command once no other script in this checkout is running one under the same name, as in: in_turn NAME COMMAND
# Tests run side by side, and several may need the same thing installed or built.
in_turn() {
    mkdir -p ".build/locks/$1"
    # A daemon that the command starts must not inherit the lock.
    (flock 9 && "${@:2}" 9>&-) 9<".build/locks/$1"
}

# Prints the release's version, for what is packaged without building the server.
project_version() {
    grep --only-matching --perl-regexp 'let version: String = "\K[^"]+' Sources/kedge/Main+Version.swift
}

# Installs those of these Debian or Ubuntu packages that are missing.
need_packages() {
    local -a missing=() as_root=()
    local package
    [[ $(uname) == Linux ]] || fail "The server runs on Linux. docs/guides/apps.md says how to develop from a Mac."
    if ! command -v dpkg-query >/dev/null; then
        echo "This is not Debian or Ubuntu. Make sure that your system's equivalents are installed: $*" >&2
        return
    fi
    for package in "$@"; do
        [[ $(dpkg-query --show --showformat='${db:Status-Status}' "$package" 2>/dev/null) == installed ]] ||
            missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    echo "Installing missing packages: ${missing[*]}" >&2
    if ((EUID != 0)); then
        command -v sudo >/dev/null || fail "That needs root. Run: apt-get install ${missing[*]}"
        as_root=(sudo)
    fi
    in_turn apt "${as_root[@]}" apt-get update -qq >&2
    in_turn apt "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
        apt-get install -qq --yes --no-install-recommends "${missing[@]}" >&2
}

# Builds these programs in .build/release as they are shipped: with no need of a Swift toolchain.
build_release() {
    local product
    need_packages libjemalloc-dev
    # glibc's allocator scatters a request's memory among the cached sessions. docs/reference/performance.md has the cost.
    # The run path is where Scripts/package puts libcbor.
    # Debug information would slow the build. The packages are stripped, and elsewhere a backtrace still names functions.
    for product in "$@"; do
        swift build --configuration release -debug-info-format none --static-swift-stdlib -Xlinker -ljemalloc \
            -Xlinker -rpath -Xlinker "\$ORIGIN/../lib/kedge" --product "$product" >&2
    done
}

# Builds kedge and kedge-sandbox in .build/debug, unless KEDGE_BINARIES names a folder that has them.
need_debug_binaries() {
    [[ -z ${KEDGE_BINARIES-} ]] || return 0
    need_packages "${build_packages[@]}"
    swift build --product kedge >&2
    swift build --product kedge-sandbox >&2
}

# Puts a virtual environment with these Python packages on PATH.
need_python() {
    local -r environment=$PWD/.build/python
    need_packages python3-venv
    [[ -x $environment/bin/pip ]] || python3 -m venv "$environment"
    in_turn pip "$environment/bin/pip" install --quiet --disable-pip-version-check "$@"
    PATH=$environment/bin:$PATH
}

# Installs one version of a program from conda-forge, as .build/conda/NAME-VERSION/bin/NAME.
# A third argument names the program, where its package has another name.
need_conda_program() {
    in_turn "conda-$1" install_conda_program "$@"
}

install_conda_program() {
    local -r name=$1 version=$2 program=${3-$1}
    local -r prefix=$PWD/.build/conda/$name-$version
    [[ ! -x $prefix/bin/$program ]] || return 0
    command -v micromamba >/dev/null || fail "Install micromamba, which fetches $name $version from conda-forge."
    echo "Installing $name $version from conda-forge" >&2
    in_turn conda micromamba create --yes --quiet --prefix "$prefix" --channel conda-forge "$name=$version" >&2
}
