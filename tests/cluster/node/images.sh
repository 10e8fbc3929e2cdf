# shellcheck shell=bash
# Builds images with no registry. The caller sources env.sh, and sets WORK to an empty folder.

buildah() {
  LD_LIBRARY_PATH=$DEBIAN/usr/lib/x86_64-linux-gnu:$DEBIAN/lib/x86_64-linux-gnu "$DEBIAN/usr/bin/buildah" \
    --root "$WORK/storage" --runroot "$WORK/run" --storage-driver vfs \
    "$1" --signature-policy "$DEBIAN/etc/containers/policy.json" "${@:2}"
}

# build TAG ARGUMENTS...
build() {
  buildah bud --isolation chroot --pull-never --cni-config-dir "$WORK/cni" --tag "$@"
}

# from_folder NAME INSTRUCTIONS...: localhost/NAME:test, from the files in $WORK/NAME.
from_folder() {
  printf '%s\n' 'FROM scratch' 'COPY . /' "${@:2}" >"$WORK/$1.Dockerfile"
  build "localhost/$1:test" --quiet --file "$WORK/$1.Dockerfile" "$WORK/$1"
}

# save NAME FILE
save() {
  buildah push --quiet "localhost/$1:test" "docker-archive:$2:localhost/$1:test"
}

# localhost/runtime:test has what distroless/cc has for a Rust binary: glibc, libgcc, CA roots and a user. It has no shell.
runtime_stand_in() {
  local files=$WORK/runtime
  mkdir -p "$files"/{etc/ssl/certs,tmp}
  chmod 1777 "$files/tmp"
  cp --dereference --parents /lib64/ld-linux-x86-64.so.2 /lib/x86_64-linux-gnu/lib{c.so.6,m.so.6,gcc_s.so.1} "$files"
  cat /usr/share/ca-certificates/mozilla/*.crt >"$files/etc/ssl/certs/ca-certificates.crt"
  echo 'nonroot:x:65532:65532::/home/nonroot:/sbin/nologin' >"$files/etc/passwd"
  from_folder runtime 'ENV PATH=/usr/local/bin:/usr/bin:/bin SSL_CERT_FILE=/etc/ssl/certs/ca-certificates.crt'
}
