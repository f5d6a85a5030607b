# Copies the sources, and runs the release build in the copy. profile.mk calls it:
#
#   make.sh PID-OF-MAKE DIR SOURCES SKIP KEEP MAKE [ARGUMENT...]

set -eu -o pipefail
shopt -s dotglob extglob nullglob

code='\.(c|cc|cpp|cxx|cu|hip|s|S|[fF](90)?)$'
shared='(\.(h|hh|hpp|hxx|cuh|inc|inl|def|mk|mak|make|config|conf|rsp|ld)|[mM]akefile[^/]*|launch\.sh)$'

matches() {
  local pattern
  for pattern in "${@:2}"; do [[ $1 != ./$pattern ]] || return 0; done
  return 1
}

# Lists a tree, less git's own files, virtual environments and other builds' directories.
list_files() {
  local path
  for path; do
    [[ -e $path || -L $path ]] && ! matches "$path" "${skip[@]}" || continue
    [[ -e $path/CMakeCache.txt || -e $path/pyvenv.cfg || -d $path/.profile-tools ]] && continue
    printf '%s\0' "$path"
    [[ ! -d $path || -L $path || $path == */.git ]] || list_files "$path"/*
  done
}

# Fills `status`. A repository of our own lets git read .gitignore in a tarball too.
ask_git() {
  local file repository=$tools/git
  git init -q --bare --template= "$repository" || return 0
  while IFS= read -r -d '' file; do status[$file]=ignored; done < <(printf '%s\0' "$@" |
    git --git-dir="$repository" --work-tree=. check-ignore -z --stdin --no-index)
  while IFS= read -r -d '' file; do status[./$file]=tracked; done < <(git ls-files -z --recurse-submodules)
}

# Whether the release build may have made the file: then it must stay out of the copy.
is_product() {
  local magic=
  matches "$1" "${keep[@]}" && return 1
  [[ -d $1 && ! -L $1 ]] && return 1
  [[ -f $1 ]] && LC_ALL=C read -r -n 4 magic <"$1"
  [[ $magic == @($'\177ELF'|'!<ar'|'!<th'|$'BC\300\336'|gpch|CPCH) ]] && return 0
  [[ $1 =~ $code || $1 =~ $shared ]] && return 1
  case ${status[$1]-} in ignored) return 0 ;; tracked) return 1 ;; esac
  [[ $1 =~ \.(d|lo|la|ptx|fatbin)$ || -f $1 && ! -s $1 && $1 != *.py ]]  # an empty one is a stamp
}

# All that make might overlook a change to: headers, makefiles, variables, the set of sources.
build_state() {
  local file
  printf '%s\n' "${make[@]}" "${skip[@]}" "${keep[@]}" "$(sed -n 's/.*-- //p' <<<"$MAKEFLAGS")"
  printf '%s\0' "${environment[@]}" | grep -zvE '^(_|OLDPWD|SHLVL|(MAKE|SSH_|TMUX|XDG_)[A-Z_]*)='
  for file; do [[ ! $file =~ $code ]] || echo "$file"; done
  for file; do [[ ! $file =~ $shared || ! -f $file ]] || printf '%s\0' "$file"; done | xargs -0 cksum
}

# Whether an absolute path leads to something that the copy has its own version of.
is_original() {
  local source
  [[ $1 != "$BUILDAUDIT_BUILD"/* ]] || return 1
  while read -r source; do [[ $1/ != "$source"/* ]] || return 0; done <<<"$BUILDAUDIT_ORIGINALS"
  return 1
}

# A link leads to the copy of its target. Where there is none, it leads to the target itself.
copy_link() {
  local target
  target=$(realpath -m "$1")
  ! is_original "$target" || target=$copy${target#"$top"}
  ln -sfT "$target" "$copy/$1"
}

# Brings the copy up to date, or starts it afresh if the state has changed.
copy_sources() {
  local file files wanted=() state times=(--touch)
  local -A status
  mapfile -d '' files < <(list_files "$@")
  ask_git "${files[@]}" 2>/dev/null
  for file in "${files[@]}"; do is_product "$file" || wanted+=("$file"); done
  state=$(build_state "${wanted[@]}" | cksum)
  if [[ ! -d $copy || $(cat "$tools/state" 2>/dev/null) != "$state" ]]; then
    rm -rf "$tools/state" "$copy" && mkdir "$copy" && times=()
  fi
  for file in "${wanted[@]}"; do
    if [[ $file == */.git ]]; then
      mkdir -p "$copy/$file"  # for makefiles that test for one; git looks past an empty one
    elif [[ ! -L $file && (! -e $copy/$file || ! -d $file && $file -nt $copy/$file) ]]; then
      printf '%s\0' "$file"
    fi
  done | tar -c --null --no-recursion --format=posix -T - | tar -x "${times[@]}" -C "$copy"
  for file in "${wanted[@]}"; do [[ ! -L $file || $file == */.git ]] || copy_link "$file"; done
  echo "$state" >"$tools/state"
}

# Has every recipe go through run_recipe. make expands GPATH once it has read all makefiles, so the
# project's own SHELL and .SHELLFLAGS are known by then. /proc gives a path that has no spaces.
run_make() {
  local hook="override .SHELLFLAGS = /proc/$$/cwd/recipe.sh \$\$(SHELL) \$(.SHELLFLAGS)"
  hook="override GPATH = \$(if \$(findstring /recipe.sh,\$(.SHELLFLAGS)),,\$(eval $hook))"
  cd "$tools"
  echo '. "${0%/*}/env.sh"; exec bash "${BUILDAUDIT_LAUNCH%/*}/make.sh" --recipe "$@"' >recipe.sh
  (cd "$1" && exec env -i "${environment[@]}" PWD="$1" MAKEFLAGS="$MAKEFLAGS" \
    BUILDAUDIT_BUILD="$BUILDAUDIT_BUILD" BUILDAUDIT_ORIGINALS="$BUILDAUDIT_ORIGINALS" \
    "${make[@]}" --eval="$hook")
}

# An absolute path in a recipe can lead out of the copy, to the release build's objects.
refuse_release_files() {
  local word previous=
  set -f
  for word in $1; do
    if [[ $word == /* && ($previous == -o || $word == *.o) ]] && is_original "$word"; then
      echo "$word belongs to the release build: make its path relative, or start it at \$(CURDIR)" >&2
      exit 1
    fi
    previous=$word
  done
}

# Runs SHELL FLAGS RECIPE, with launch.sh in front of the tools that no stand-in on PATH catches.
run_recipe() {
  local start='(^|[;&|({]|[^\\]\n|\b(if|then|else|do|env|exec|time|nice|xargs) )(\s|\\\n|\w+=\S*\s)*'
  local tool="([^ ;&|]*(ccache|distcc) +)?(\"?[^ ;&|=\"']*/$BUILDAUDIT_TOOLS\"?|nvcc)\s"
  refuse_release_files "${!#}"
  exec "${@:1:$#-1}" "$(LC_ALL=C sed -zE "s#($start)($tool)#\1bash \"\$BUILDAUDIT_LAUNCH\" \5#g" <<<"${!#}")"
}

# A tool that a script calls by its path is out of reach, so look at what was really built.
require_symbols() {
  local file sections stripped=() without_lines=() with_lines=()
  cd "$copy"
  while IFS= read -r -d '' file; do
    ! matches "$file" "${keep[@]}" && sections=$(readelf -hSW "$file" 2>/dev/null) || continue
    case $sections in
      *'Type:'*' REL ('* | *'NVIDIA CUDA'*) ;;
      *debug_line* | *.gnu_debuglink*) with_lines+=("$file") ;;
      *.symtab*) without_lines+=("$file") ;;
      *) stripped+=("$file") ;;
    esac
  done < <(find . -type f \( -perm -u+x -o -name '*.so' \) -size +0 -print0)
  if ((${#with_lines[@]} + ${#without_lines[@]} + ${#stripped[@]} == 0)) &&
    [[ -z $(find . -regextype egrep -regex '.*\.(o|a|ptx|cubin|fatbin|hsaco|co|bc|ko)' -print -quit) ]]; then
    echo "error: this goal compiled nothing: set BUILDAUDIT_GOALS to one that does" >&2 && exit 1
  fi
  ((${#with_lines[@]})) || stripped+=("${without_lines[@]}")
  for file in "${without_lines[@]}"; do echo "warning: ${file#./} has no line tables" >&2; done
  ((${#stripped[@]})) || return 0
  echo "error: built without symbols or lines, by a tool that launch.sh does not reach: ${stripped[*]#./}" >&2
  echo "Use \`buildaudit build -- make\`, or add the files to BUILDAUDIT_KEEP if they are prebuilt." >&2
  exit 1
}

[[ $1 != --recipe ]] || run_recipe "${@:2}"
[[ ! ${MAKEFLAGS=} =~ ^[a-zA-Z]*[nqt] ]] || exit 0  # make -n
export LC_ALL=C  # file names are bytes; the build itself gets make's own environment

# make's own environment: the copy must not inherit what the makefile exports, such as its paths.
mapfile -d '' environment <"/proc/$1/environ"
read -r -a sources <<<"$3"
read -r -a skip <<<"$4"
read -r -a keep <<<"$5"
make=("${@:6}")
command -v readelf >/dev/null || { echo "the profiling build needs readelf (binutils)" >&2 && exit 1; }
if [[ -n $(ls -A "$2" 2>/dev/null) && ! -d $2/.profile-tools ]]; then
  echo "$2 holds other files: set BUILDAUDIT_DIR to another directory" >&2 && exit 1
fi
[[ $(pwd -P) != *$'\n'* ]] || { echo "the project's path must not hold a line break" >&2 && exit 1; }
bash "${0%/*}/launch.sh" --setup "$2/.profile-tools"
echo '*' >"$2/.gitignore"

here=$(pwd -P)
BUILDAUDIT_BUILD=$(realpath "$2")
BUILDAUDIT_ORIGINALS=$(realpath -ms "${sources[@]/#/"$here"/}")
tools=$BUILDAUDIT_BUILD/.profile-tools
top=$(realpath "$(printf '%s\n' "${sources[@]}" | grep -oE '^\.(\.(/\.\.)*)?' | sort | tail -1)")

# The copy keeps the directory's name, since makefiles use it. `tree` is the same for everyone.
copy=$BUILDAUDIT_BUILD/${top##*/}
[[ ${top##*/} != @(tree|ship) ]] || copy+=-copy
ln -sfT "${copy##*/}" "$BUILDAUDIT_BUILD/tree"

mapfile -t sources < <(xargs -d '\n' realpath -ms --relative-to="$top" <<<"$BUILDAUDIT_ORIGINALS" | sed '/^\.$/!s|^|./|')
cd "$top"
copy_sources "${sources[@]}"
run_make "$copy${here#"$top"}"
require_symbols
echo "The profiling build is in $2/tree${here#"$top"}"
