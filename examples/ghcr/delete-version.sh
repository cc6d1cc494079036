#!/bin/sh
# delete-version.sh orgs|users OWNER/NAME DIGEST
#
# GitHub calls each manifest a version, names it by its digest, and deletes it by a number.
set -eu
package=$(printf %s "${2#*/}" | sed 's|/|%2F|g')
versions="$1/${2%%/*}/packages/container/$package/versions"
id=$(DIGEST=$3 gh api --paginate "$versions?per_page=100" --jq '.[] | select(.name == env.DIGEST) | .id')
if [ -z "$id" ]; then
  echo "error: GitHub lists no version $3" >&2
  exit 1
fi
gh api --method DELETE "$versions/${id%%[!0-9]*}"
