# shellcheck shell=bash
# The set-up that ./ingot, ./test, scripts/lint and bench/run share. It keeps to bash 3.2.
#
#   $state/envs/NAME-KEY/           an environment; never changed once it holds `.complete`
#   $state/builds/KEY/release/      CMake's build folder for one checkout and environment
#   $state/builds/KEY/bin/ingot     the published binary, replaced only by a rename
#   $state/builds/KEY/bin/sources   checksums of what that binary was built from
#
# Each marker is written after the work it stands for, so a kill at any point only repeats work.

set -euo pipefail
unset CDPATH

say() { printf 'ingot: %s\n' "$*" >&2 || true; }

die() {
  say "$@"
  exit 1
}

# Prints a short key for standard input.
key_of() {
  local sum
  sum=$(cksum)
  printf '%08x' "${sum%% *}"
}

# Conda writes its prefix, unquoted, into the compiler's specs and into scripts.
is_valid_prefix() { [[ $1 != *[[:space:]\"\'\\\$\`\&\|\;\<\>\(\)\#%:,]* ]]; }

# Prints the folder of the environment for the file $1. An environment cannot be moved, so the
# key covers its place as well as its content.
environment_of() {
  [ -f "$root/$1" ] || die "$root/$1 is missing"
  echo "$envs/${1%.yml}-$({ echo "$envs" && cat "$root/$1"; } | key_of)"
}

# Succeeds if the build is to have CUDA: as INGOT_CUDA says, or else where a driver is installed.
wants_cuda() {
  case ${INGOT_CUDA:-} in
    1) [ "$(uname)" = Linux ] || die "INGOT_CUDA is 1, but CUDA needs Linux" ;;
    0) return 1 ;;
    # In a container or under WSL, only one of the two may show.
    '') [ -e /dev/nvidiactl ] || { command -v nvidia-smi && nvidia-smi -L; } >/dev/null 2>&1 ;;
    *) die "INGOT_CUDA is '$INGOT_CUDA'; give 1 for a build with CUDA, or 0 for one without" ;;
  esac
}

root=$(cd -P "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
cache=${XDG_CACHE_HOME:-${HOME:-$root/.ingot}/.cache}/ingot
state=${INGOT_HOME:-$root/.ingot}
mkdir -p "$state" || die "cannot create $state; set INGOT_HOME to a folder that you can write to"
state=$(cd -P "$state" && pwd)
envs=$state/envs
is_valid_prefix "$envs" || envs=$cache/envs
build_file=environment.yml
build_options=()
if wants_cuda; then
  build_file=environment-cuda.yml
  build_options=(-DINGOT_CUDA=ON -DINGOT_ONEDNN=OFF)
fi
build_env=$(environment_of $build_file)
work=$state/builds/$(echo "$root $build_env" | key_of)
build_dir=$work/release
binary=$work/bin/ingot

# --- Locks and logs ---

# Takes the kernel's lock on descriptor 9. $1 is "wait" or "try".
lock_descriptor() {
  if command -v flock >/dev/null; then
    if [ "$1" = wait ]; then flock 9; else flock -n 9; fi
  else
    perl -MFcntl=:flock -e 'open(my $file, ">&=", 9) or exit 1;
      flock($file, $ARGV[0] eq "wait" ? LOCK_EX : LOCK_EX | LOCK_NB) or exit 1' "$1"
  fi
}

# with_lock FILE COMMAND...: children inherit the lock, so it cannot go stale, and it stays held
# while the compilers of a killed launcher run on.
with_lock() (
  mkdir -p "$(dirname "$1")"
  exec 9>>"$1"
  if ! lock_descriptor try; then
    say "waiting for another set-up to finish"
    lock_descriptor wait ||
      die "cannot lock $1; install flock or perl, and keep INGOT_HOME on a file system with locks"
  fi
  shift
  "$@"
)

# die_with_log MESSAGE LOG: shows the first error in LOG, or else its end.
die_with_log() {
  awk '/^(FAILED:|CMake Error)/ { found = 1 }
       found && length($0) < 500 && shown++ < 40
       END { exit !found }' "$2" >&2 || tail -n 30 "$2" >&2
  die "$1; the whole log is in $2"
}

# --- Environments ---

find_package_manager() {
  local name
  # An installer may define only a shell function, and leave the program's path in a variable.
  for name in micromamba mamba "${MAMBA_EXE:-}" conda "${CONDA_EXE:-}"; do
    if [ -n "$name" ] && type -P "$name"; then return; fi
  done
  die "the dependencies come from conda-forge, but none of micromamba, mamba and conda is on PATH
  fix: install micromamba, a single file that needs no root, and run this command again:
    \"\$SHELL\" <(curl -L https://micro.mamba.pm/install.sh)    or    brew install micromamba"
}

create_environment() {
  local file=$1 prefix=$2 manager
  [ ! -e "$prefix/.complete" ] || return 0
  manager=$(find_package_manager) || exit
  say "installing $file with ${manager##*/} (once; this can take a few minutes)"
  rm -rf "$prefix"
  # The solver would ask the driver, which a login node does not have.
  CONDA_OVERRIDE_CUDA=13.0 CONDA_ALWAYS_YES=true MAMBA_ALWAYS_YES=true \
    "$manager" env create --prefix "$prefix" --file "$root/$file" </dev/null >"$prefix.log" 2>&1 ||
    die_with_log "could not install $file" "$prefix.log"
  : >"$prefix/.complete"
}

# ensure_environment FILE PREFIX
ensure_environment() {
  [ ! -e "$2/.complete" ] || return 0
  is_valid_prefix "$2" || die "conda-forge's compiler does not work under $envs
  fix: set INGOT_HOME to a folder whose path has no spaces or special characters"
  with_lock "$2.lock" create_environment "$1" "$2"
}

# Puts the Python and the linters of environment-dev.yml first on PATH.
use_dev_environment() {
  dev_env=$(environment_of environment-dev.yml)
  ensure_environment environment-dev.yml "$dev_env"
  unset PYTHONHOME PYTHONPATH
  export PATH=$dev_env/bin:$PATH PYTHONNOUSERSITE=1
}

# in_build_environment COMMAND...: hides the caller's compilers, flags and library paths.
in_build_environment() {
  local name kept=()
  for name in HOME TMPDIR XDG_CACHE_HOME SDKROOT DEVELOPER_DIR ${!CCACHE_*}; do
    [ -z "${!name:-}" ] || kept+=("$name=${!name}")
  done
  env -i ${kept[@]+"${kept[@]}"} PATH="$build_env/bin:/usr/bin:/bin" CXX="$build_env/bin/c++" \
    "$@" </dev/null
}

# --- Building ---

# Prints how many compilers fit: one per core and per 1.5 GB, within a container's limits.
job_count() {
  if [ -n "${INGOT_JOBS:-}" ]; then
    [[ $INGOT_JOBS =~ ^[1-9][0-9]*$ ]] || die "INGOT_JOBS is '$INGOT_JOBS'; give a number above 0"
    echo "$INGOT_JOBS"
    return
  fi
  local cores bytes quota period limit
  if [ -r /proc/meminfo ]; then
    cores=$(env -u OMP_NUM_THREADS -u OMP_THREAD_LIMIT nproc)
    bytes=$(($(awk '/^MemAvailable:/ { print $2 }' /proc/meminfo) * 1024))
  else
    cores=$(/usr/sbin/sysctl -n hw.ncpu)
    bytes=$(/usr/sbin/sysctl -n hw.memsize)
  fi
  if read -r quota period 2>/dev/null </sys/fs/cgroup/cpu.max && [ "$quota" != max ]; then
    limit=$(((quota + period - 1) / period))
    cores=$((limit < cores ? limit : cores))
  fi
  if read -r limit 2>/dev/null </sys/fs/cgroup/memory.max && [ "$limit" != max ]; then
    bytes=$((limit < bytes ? limit : bytes))
  fi
  limit=$((bytes / 1500000000))
  echo $((limit < 1 ? 1 : limit < cores ? limit : cores))
}

# find_sources EXPRESSION...: runs find on the binary's inputs, less hidden and backup files.
find_sources() (
  cd "$root"
  local path paths=()
  for path in CMakeLists.txt README.md cmake docs recipes src; do
    [ ! -e "$path" ] || paths+=("$path")
  done
  find -L "${paths[@]}" -name '.*' -prune -o -type f ! -name '*~' "$@"
)

# A file that vanishes meanwhile is left out, which is the right answer.
source_checksums() { { find_sources -exec cksum {} + 2>/dev/null || true; } | LC_ALL=C sort; }

# configure FOLDER [CMAKE_ARGUMENT...]
configure() {
  local folder=$1
  shift
  [ -e "$folder/.configured" ] || rm -rf "$folder"
  rm -f "$folder/.configured"
  in_build_environment cmake -S "$root" -B "$folder" -G Ninja -DCMAKE_PREFIX_PATH="$build_env" \
    "$@" >"$folder.log" 2>&1 || {
    # A mistake in a CMake file must not cost the objects built so far.
    [ ! -e "$folder/build.ninja" ] || : >"$folder/.configured"
    die_with_log "CMake failed" "$folder.log"
  }
  : >"$folder/.configured"
}

# Turns Ninja's output into one line on a terminal, and into a line per tenth elsewhere.
show_progress() {
  local line pattern='^\[([0-9]+)/([0-9]+)\]' finished total tenths=0
  while IFS= read -r line; do
    [[ $line =~ $pattern ]] || continue
    finished=${BASH_REMATCH[1]} total=${BASH_REMATCH[2]}
    if [ -t 2 ]; then
      printf '\r\033[Kingot: built %d of %d' "$finished" "$total" >&2
    elif ((total >= 10 && finished * 10 / total > tenths)); then
      tenths=$((finished * 10 / total))
      say "built $finished of $total"
    fi
  done
  [ ! -t 2 ] || printf '\r\033[K' >&2
}

# Ninja goes by time stamps, and would miss a file that was replaced by an older one.
touch_changed_sources() {
  local checksums=$1 previous=$2 path
  [ -e "$previous" ] || return 0
  echo "$checksums" | LC_ALL=C comm -13 "$previous" - | while read -r _ _ path; do
    [ "$root/$path" -nt "$previous" ] || touch -c "$root/$path" || rm -rf "$build_dir"
  done
}

# Builds the target $1 and publishes the binary. The caller holds the lock.
build_and_publish() {
  local checksums jobs started=$work/started
  jobs=$(job_count) || exit
  checksums=$(source_checksums)
  touch_changed_sources "$checksums" "$started"
  echo "$checksums" >"$started"

  if [ -e "$binary" ]; then say "rebuilding"; else say "building (once; this takes some minutes)"; fi
  [ -e "$build_dir/.configured" ] || configure "$build_dir" ${build_options[@]+"${build_options[@]}"}
  in_build_environment cmake --build "$build_dir" --target "$1" --parallel "$jobs" 2>&1 |
    tee "$build_dir.log" | show_progress || die_with_log "the build failed" "$build_dir.log"

  mkdir -p "$work/bin"
  rm -f "$work/bin/sources"
  if [ ! -x "$binary" ] || ! cmp -s "$build_dir/ingot" "$binary" 2>/dev/null; then
    cp "$build_dir/ingot" "$binary.new"
    mv -f "$binary.new" "$binary"
  fi
  # After an edit during the build nobody knows which version went in, so the next call builds.
  if [ -z "$(find_sources -cnewer "$started" -print)" ] &&
    [ "$(source_checksums)" = "$checksums" ]; then
    cp "$started" "$work/bin/sources"
  fi
}

binary_is_current() {
  [ -x "$binary" ] && [ "$(cat "$work/bin/sources" 2>/dev/null)" = "$(source_checksums)" ]
}

build_unless_current() { binary_is_current || build_and_publish ingot; }

ensure_binary() {
  ensure_environment $build_file "$build_env"
  binary_is_current || with_lock "$work/lock" build_unless_current
}

# Also builds the test programs.
build_everything() {
  ensure_environment $build_file "$build_env"
  with_lock "$work/lock" build_and_publish all
}
