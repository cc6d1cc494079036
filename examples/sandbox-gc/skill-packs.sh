#!/bin/sh
# Usage: skill-packs.sh SANDY_HOME WORKSPACES
#
# Prints the skill packs that SANDY_SKILL_PACKS names, in the environment or in any configuration. `a, b` gives `a`,
# `b` and `a-b`, since an image may be named after one pack or after all. Whatever cannot be read is a failure.
set -eu

# Prints the `workspace_path` of a WORKSPACE.json, with JSON's escapes undone.
workspace_of() {
  LC_ALL=C awk '
    function hex(digits,  i, n) { for (i = 1; i <= 4; i++) n = n * 16 + index("123456789abcdef", tolower(substr(digits, i, 1))); return n }
    function tail(c, count) { return count ? tail(int(c / 64), count - 1) sprintf("%c", 128 + c % 64) : "" }
    function utf8(c,  n) { n = (c > 127) + (c > 2047) + (c > 65535); return sprintf("%c", (n ? 256 - 2 ^ (7 - n) : 0) + int(c / 64 ^ n)) tail(c, n) }
    { text = text $0 }
    END {
      if (!sub(/^.*"workspace_path"[ \t\r]*:[ \t\r]*"/, "", text)) exit 1
      while (match(text, /["\\]/)) {
        path = path substr(text, 1, RSTART - 1); text = substr(text, RSTART)
        if (text ~ /^"/) { print path; exit path !~ /^\// }
        if (text ~ /^\\["\\\/]/) { path = path substr(text, 2, 1); text = substr(text, 3); continue }
        if (text !~ /^\\u/) exit 1
        c = hex(substr(text, 3)); text = substr(text, 7)
        if (c >= 55296 && c < 56320) { c = 65536 + (c - 55296) * 1024 + hex(substr(text, 3)) - 56320; text = substr(text, 7) }
        path = path utf8(c)
      }
      exit 1
    }' "$1"
}

lines="SANDY_SKILL_PACKS=${SANDY_SKILL_PACKS:-}"
add() {
  if [ -e "$1" ]; then
    lines="$lines
$(cat "$1")"
  fi
}

ls "$1" "$2" > /dev/null
for config in "$1/config" "$2"/*/.sandy/config "$2"/.[!.]*/.sandy/config "$2"/*/*/.sandy/config; do
  add "$config"
done
for file in "$1"/sandboxes/*/WORKSPACE.json; do
  [ -e "$file" ] || continue
  workspace=$(workspace_of "$file") || { echo "$file has no workspace_path that can be read" >&2; exit 1; }
  # A workspace that was deleted needs nothing. But one below an empty folder may be on a disk that is not mounted.
  nearest=$workspace/.sandy
  until [ -e "$nearest" ]; do nearest=$(dirname "$nearest"); done
  inside=$(ls -A "$nearest")
  [ -n "$inside" ] || [ -e "$workspace" ] || { echo "$workspace is missing, and $nearest is empty; is its disk mounted?" >&2; exit 1; }
  add "$workspace/.sandy/config"
done

printf '%s\n' "$lines" | awk '
  sub(/^[^#A-Za-z]*(export[ \t]+)?SANDY_SKILL_PACKS[ \t]*=/, "") {
    sub(/#.*/, "")
    gsub(/["\047 \t\r]/, "")
    count = split($0, packs, ",")
    for (i = 1; i <= count; i++) print packs[i]
    gsub(/,+/, "-")
    print
  }'
