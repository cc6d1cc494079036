#!/bin/sh
# Usage: skill-packs.sh SANDY_HOME WORKSPACES
#
# Prints the skill packs that SANDY_SKILL_PACKS names, in the environment or in any configuration. `a, b` gives `a`,
# `b` and `a-b`, since an image may be named after one pack or after all. Whatever cannot be read is a failure.
set -eu

ls "$1" "$2" > /dev/null
lines="SANDY_SKILL_PACKS=${SANDY_SKILL_PACKS:-}"
for config in "$1/config" "$2"/*/.sandy/config "$2"/.[!.]*/.sandy/config "$2"/*/*/.sandy/config; do
  if [ -e "$config" ]; then
    lines="$lines
$(cat "$config")"
  fi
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
