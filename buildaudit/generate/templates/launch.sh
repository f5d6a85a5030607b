# Runs one command of the release build so that what it makes can be profiled: the flags below go
# last, where they win, and nothing is stripped.
#
#   launch.sh COMMAND...    runs COMMAND in that way
#   launch.sh --setup DIR   fills DIR with stand-ins, for commands that cannot be given a launcher

host_flags=(-g -fno-omit-frame-pointer)
link_flags=(-Wl,--build-id)
# -dopt=on (CUDA 11.7) cancels a -G wherever that is written, and changes nothing else.
nvcc_flags=(-lineinfo -dopt=on -g -Xcompiler=-fno-omit-frame-pointer -Xlinker=--build-id)
rustc_flags=(-Cdebuginfo=1 -Cforce-frame-pointers=yes -Cstrip=none)

compilers='cc|c\+\+|gcc|g\+\+|gfortran|(amd)?clang(\+\+)?|flang(-new)?|hipcc|icp?x|mpi(cc|cxx|c\+\+|f90|fort)'
tools="([[:alnum:]_.]+-)*($compilers|nvcc|rustc|ld|strip|objcopy|buildaudit)(-[0-9.]+|\.bfd|\.gold|\.lld)?"
strip_flags='-s|-S|-x|--?strip-(all|debug|unneeded)|--discard-all'

# For sh, which knows none of bash's other forms of quoting.
quoted() { printf "'%s'" "${1//\'/\'\\\'\'}"; }

setup() {
  local self name path LC_ALL=C
  self=$(realpath "$0") && mkdir -p "$1" && cd "$1" || exit
  printf '#!/usr/bin/env bash\nPATH=${PATH//"${0%%/*}:"} exec bash %q "${0##*/}" "$@"\n' "$self" >stand-in
  chmod +x stand-in
  # None for nvcc, since builds find the toolkit from its path. It reads NVCC_APPEND_FLAGS.
  for name in strip buildaudit $(compgen -c | grep -xE "$tools" | grep -v nvcc); do
    [[ -L $name ]] || ln -s stand-in "$name"
  done
  echo "${nvcc_flags[*]}" >flags
  path="export PATH=$(quoted "$PWD"):\$PATH"
  # PATH cannot hold a colon, so such a directory is named by an open file.
  [[ $PWD != *:* ]] || path="exec 9<$(quoted "$PWD"); export PATH=/proc/\$\$/fd/9:\$PATH"
  cat >env.sh <<END
export BUILDAUDIT_LAUNCH=$(quoted "$self") BUILDAUDIT_TOOLS=$(quoted "$tools")
$path
export NVCC_APPEND_FLAGS="\${NVCC_APPEND_FLAGS-} ${nvcc_flags[*]}"
# A compiler cache does not see these flags, and must not mix up the two builds.
export CCACHE_EXTRAFILES="\${PATH%%:*}/flags" SCCACHE_C_CUSTOM_CACHE_BUSTER=profile
launched() {
  if echo "\${1##*/}" | grep -qxE "\$BUILDAUDIT_TOOLS" && [ "\${1##*/}" != "\$1" ]; then
    set -- bash "\$BUILDAUDIT_LAUNCH" "\$@"
  fi
  case \${1%%/*} in *=*) env "\$@" ;; *) "\$@" ;; esac
}
END
}

# Adds the arguments to `command`, less those that match $dropped or tell the linker to strip.
add_unstripped() {
  local word list LC_ALL=C
  while (($#)); do
    word=$1 && shift
    case $word in
      -Xlinker | -Xcompiler | --linker-options | --compiler-options) command+=("$word"); add_list "$1"; shift ;;
      -Wl,* | -Xlinker=* | -Xcompiler=* | --linker-options=* | --compiler-options=*) add_list "$word" ;;
      link-arg*=* | -Clink-arg*=* | --codegen=link-arg*=*) add_list "$word" ;;
      -[DILW]*) command+=("$word") ;;
      @*) if [[ $tool != rustc ]] && grep -qswE -e "$strip_flags|@.*" "${word#@}"; then
            mapfile -t list < <(xargs printf '%s\n' <"${word#@}") && add_unstripped "${list[@]}"
          else command+=("$word"); fi ;;
      *) [[ $word =~ ^($dropped)$ ]] || command+=("$word") ;;
    esac
  done
}

# Adds a list of flags, with -g for each that strips: compilers take it, and linkers ignore it.
add_list() {
  local list=,$1,
  while [[ $list =~ ^(.*[,=\ \"])($strip_flags)([,\ \"].*)$ ]]; do
    list=${BASH_REMATCH[1]}-g${BASH_REMATCH[-1]}
  done
  command+=("${list:1:-1}")
}

# In place of strip: leaves the file as it is, and copies it where -o asks for a second one.
keep_symbols() {
  local input output
  while (($#)); do
    case $1 in
      -o) output=$2 && shift ;;
      -[RKNf]) shift ;;
      [!-]*) input=$1 ;;
    esac
    shift
  done
  [[ -z $output || $output -ef $input ]] || cp "$input" "$output"
}

if [[ $1 == --setup ]]; then setup "$2"; exit; fi

# The tool may stand behind launchers such as ccache.
command=() tool= dropped=-s added=()
while (($#)) && [[ -z $tool ]]; do
  [[ $1 != -* && $1 != *=/* && ${1##*/} =~ ^$tools$ ]] && tool=${BASH_REMATCH[2]}
  command+=("$1") && shift
done
# For assembly under -Werror. Elsewhere it would change the answers to configure's tests of flags.
[[ $tool == *clang* && " $* " == *@(.s |assembler| @)* ]] && host_flags+=(-Qunused-arguments)
@IF LINES_ONLY@
# Line tables alone cost a fraction of the compile time of -g. A project that asks for more keeps it.
if [[ " $* " != *[\ =,]@(-g|-g[23]|-ggdb*|-gdwarf*|--debug)[\ ,]* ]]; then
  host_flags=("${host_flags[@]/%-g/-g1}") nvcc_flags=("${nvcc_flags[@]/%-g/-Xcompiler=-g1}")
fi
@END@

case "$tool: $* " in
  *" --version "* | *" --help "* | *": -"[vV]" " | *":  ") exec "${command[@]}" "$@" ;;
  buildaudit:* | strip:*" --only-keep-debug "* | ld:*" -r "*) exec "${command[@]}" "$@" ;;
  strip:*) keep_symbols "$@"; exit ;;
  objcopy:*) dropped="-g|$strip_flags" ;;
  ld:*) dropped=$strip_flags added=(--build-id) ;;
  nvcc:*) dropped='-s|-G|--device-debug' added=("${nvcc_flags[@]}") ;;
  rustc:*) added=("${rustc_flags[@]}") ;;
  *" -E "* | *" -M "* | *" -MM "* | *": -cc1"*) ;;
  *" -c "* | *" -S "* | *" -fsyntax-only "* | *"c++-header "* | *"c-header "* | *".gch "*) added=("${host_flags[@]}") ;;
  *:*" "[!-\ ]* | *" - "*) added=("${host_flags[@]}" "${link_flags[@]}") ;; # else it has no input
esac
add_unstripped "$@"
exec "${command[@]}" "${added[@]}"
