# The bundle: a copy of the Debian packages that wick is built with, for a host that can install nothing.
# shellcheck shell=bash
# shellcheck source=scripts/lib/common.sh
[[ -n ${root:-} ]] || source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

bundle=$root/build/bundle

require_check_tools() {
  require_build_tools
  require 'doctest-dev=<doctest/doctest.h>'
}

# The installed development packages among those above, so a new dependency joins the bundle by itself.
development_packages() {
  # shellcheck disable=SC2016,SC2317 # the fields are dpkg's, and require_check_tools calls the function
  (require() { printf '%s\n' "${@%%=*}"; } && require_check_tools) | sed -n 's/^libjpeg-dev$/libjpeg*-dev/; /-dev$/p' |
    xargs dpkg-query --show --showformat '${db:Status-Status} ${binary:Package}\n' | sed -n 's/^installed //p'
}

# The headers, libraries and build settings of the packages that are named on the standard input.
files_of_packages() {
  local file
  xargs dpkg --listfiles | grep -E '^/usr/(include|lib|share)/' | grep -v '^/usr/share/doc/' | while read -r file; do
    if [[ -f $file ]]; then echo "$file"; fi
  done
}

# Its libraries are the static ones, so the programs need nothing from it when they run. The server and Gloo stay out.
# Debian has no static libsndfile or soxr, so only their headers come along: reading an audio file needs the host's own.
make_bundle() {
  require_check_tools
  rm -rf "$bundle"
  mkdir -p "$bundle"
  # Only Debian's compilers look in folders such as include/x86_64-linux-gnu.
  development_packages | grep -vE 'httplib|brotli|gloo' | files_of_packages | grep -E '^/usr/include/|\.(cmake|a)$' |
    sed 's,^/usr/,,' | tar --create --directory=/usr --dereference --hard-dereference --files-from=- |
    tar --extract --directory="$bundle" --transform='s,/[^/]*-linux-gnu/,/,'
  # doctest's CMake package names /usr, where the others go by their own place.
  # shellcheck disable=SC2016 # the variable is CMake's
  sed -i 's,"/usr","${CMAKE_CURRENT_LIST_DIR}/../../..",' "$bundle/lib/cmake/doctest/doctestTargets.cmake"
}

# as_on_a_bare_host COMMAND...: runs it in a mount namespace of its own, where overlays hide the system's development
# packages. The system itself does not change.
as_on_a_bare_host() {
  require util-linux=unshare mount=mount
  unshare --map-root-user --mount true || fail "hiding the system's packages needs user namespaces, which are off here"
  mkdir -p build/hidden
  development_packages | files_of_packages | sed 's,^/,,' >build/hidden.txt
  # In an overlay, a device with the number 0, 0 stands for a file that is gone.
  # shellcheck disable=SC2016 # the inner shell expands these
  unshare --map-root-user --mount bash -euo pipefail -c '
    mount -t tmpfs none build/hidden
    (
      cd build/hidden
      xargs dirname <../hidden.txt | xargs mkdir -p
      xargs -I {} mknod {} c 0 0 <../hidden.txt
      for folder in usr/*; do mount -t overlay -o "ro,lowerdir=$folder:/$folder" none "/$folder"; done
    )
    exec "$@"' as_on_a_bare_host "$@"
}
