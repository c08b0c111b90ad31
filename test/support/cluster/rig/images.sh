# Images made from the machine's own programs.
# Copying the Kubernetes programs would take most of a cluster's start, so every container
# gets RIG_TOOLS mounted read-only, and images hold links into it.

TOOLS_MOUNT=/.rig-tools

write_base_container_spec() {
  ctr oci spec | node -e 'const spec = JSON.parse(fs.readFileSync(0));
    delete spec.process.rlimits;
    spec.mounts = spec.mounts.filter((mount) => mount.destination !== "/run");
    spec.mounts.push({ source: process.argv[1], destination: process.argv[2], type: "bind", options: ["bind", "ro"] });
    console.log(JSON.stringify(spec))' "$RIG_TOOLS" "$TOOLS_MOUNT" >"$1"
}

# add_program ROOT NAME_OR_PATH: as /usr/local/bin/NAME, with its libraries.
add_program() {
  local program lib
  program=$(type -P "$2") || die "no such program or directory: $2"
  if [[ $program == "$BIN"/* ]]; then
    ln -sf "$TOOLS_MOUNT/bin/${program##*/}" "$1/usr/local/bin"
  else
    cp -L "$program" "$1/usr/local/bin"
  fi
  for lib in $(ldd "$program" 2>/dev/null | grep -o '/[^ ]*'); do
    [[ $lib == "$RIG_TOOLS"/* ]] || install -D "$lib" "$1$(realpath -s "$lib")"
  done
}

# write_image NAME [ITEM...]: a one-layer image archive in $RUN/images, which stands for the cluster's registry.
# IMAGE_TAGS, IMAGE_CMD and IMAGE_ENTRYPOINT are JSON arrays. IMAGE_SHELL=false leaves busybox out.
write_image() {
  [[ ${1:-} =~ ^[a-z0-9]+([._/-][a-z0-9]+)*$ ]] || die "usage: $0 image NAME [PROGRAM|DIRECTORY]..."
  local work root item lib archive tags=${IMAGE_TAGS:-[\"localhost/$1:rig\"]}
  umask 022
  work=$(mktemp -d "$RUN/image.XXXXXX") root=$work/root
  mkdir -p "$root"/{bin,etc,usr/local/bin} && mkdir -m 1777 "$root/tmp"
  if [[ ${IMAGE_SHELL:-} != false ]]; then
    cp "$(command -v busybox)" "$root/bin" && chroot "$root" /bin/busybox --install -s /bin
  fi
  echo root:x:0:0::/:/bin/sh >"$root/etc/passwd"
  # The Kubernetes programs need the dynamic loader, although ldd calls them statically linked.
  lib=$(ldd /bin/sh | grep -o '/[^ ]*/ld-[^ ]*') && install -D "$lib" "$root$lib"
  for item in "${@:2}"; do
    if [[ $item == */* && -d $item ]]; then cp -a --remove-destination "$item/." "$root" && chmod 755 "$root"; else add_program "$root" "$item"; fi
  done
  tar -C "$root" --sort=name --mtime=@1 --xattrs --xattrs-include=security.capability \
    --pax-option=delete=atime,delete=ctime -cf "$work/layer.tar" .
  # Many Go programs share few cores here. The two settings spare them collections and idle threads.
  printf '{"os":"linux","architecture":"%s","config":{"Env":["PATH=/usr/local/bin:/bin","GOGC=200","GOMAXPROCS=1"],"Entrypoint":%s,"Cmd":%s},"rootfs":{"type":"layers","diff_ids":["sha256:%s"]}}' \
    "$(dpkg --print-architecture)" "${IMAGE_ENTRYPOINT:-[]}" "${IMAGE_CMD:-[\"sh\"]}" \
    "$(openssl sha256 -r "$work/layer.tar" | cut -c1-64)" >"$work/config.json"
  printf '[{"Config":"config.json","RepoTags":%s,"Layers":["layer.tar"]}]' "$tags" >"$work/manifest.json"
  tar -C "$work" --mtime=@1 -cf "$work/image.tar" manifest.json config.json layer.tar
  archive=$RUN/images/$(sha256sum <<<"$tags" | cut -c1-16).tar
  mkdir -p "$RUN/images"
  cmp -s "$work/image.tar" "$archive" || mv "$work/image.tar" "$archive"
  rm -rf "$work"
}

# Gives this machine's runtime each archive that it lacks.
cmd_import_images() {
  local archive receipt version
  mkdir -p "$DISK/imported"
  (
    flock 9
    for archive in "$RUN"/images/*.tar; do
      [[ -f $archive ]] || continue
      receipt=$DISK/imported/${archive##*/} version=$(stat -c %y "$archive")
      [[ $(cat "$receipt" 2>/dev/null) != "$version" ]] || continue
      ctr -n k8s.io images import "$archive" >/dev/null
      echo "$version" >"$receipt"
    done
  ) 9>"$DISK/imported/lock"
}

# A machine that is off catches up when it starts.
distribute_images() {
  local booted name
  cmd_import_images
  for booted in "$RUN"/machines/*/booted; do
    name=$(basename "$(dirname "$booted")")
    [[ $name == "$FIRST" ]] || (enter "$name" "$SELF" _import-images)
  done
}

load_base_images() {
  IMAGE_CMD='["sleep","infinity"]' write_image pause
  write_image busybox
  IMAGE_ENTRYPOINT='["coredns"]' IMAGE_CMD=[] write_image coredns coredns
  distribute_images
}

cmd_image() {
  [[ $(mode) == node ]] || die "image needs up-node"
  enter_first image "$@"
  write_image "$@"
  distribute_images
}
