#!/bin/sh
# Usage: owner.sh SANDBOX [DOCKER_RUN_FLAGS...]
#
# A launcher with no cleanup code. It starts or resumes a sandbox, says which, and runs each line of its input there. Once it
# has ended, however that comes about, the sandbox is lapse's to reap. Run it in the policy's folder.
set -eu

prefix=${SANDY_PREFIX:-sandy}
name=$prefix-$1

# The rest of this script runs under a lease on the container's name.
if [ "${SANDY_LEASED:-}" != "$name" ]; then
  SANDY_LEASED=$name exec lapse lease "$name" --as launcher --var "prefix=$prefix" -- sh "$0" "$@"
fi
shift

case $LAPSE_FOUND in
  whole) docker start "$name" > /dev/null && echo resumed ;;
  gone) docker run --detach --name "$name" "$@" "$prefix-full" sh -c 'trap "exit 0" TERM; while :; do sleep 3600 & wait; done' > /dev/null && echo new ;;
  *) false ;;
esac || exit 1

while IFS= read -r line; do
  docker exec "$name" sh -c "$line" < /dev/null
done
