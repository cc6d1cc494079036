#!/bin/sh
# delete-image.sh ACCOUNT REGION REPOSITORY DIGEST
#
# The call succeeds even if it deletes nothing, and lists the reasons in its reply.
set -eu
reasons=$(aws ecr batch-delete-image --registry-id "$1" --region "$2" --repository-name "$3" \
  --image-ids "imageDigest=$4" --query 'failures[].failureReason' --output text)
if [ -n "$reasons" ]; then
  echo "error: $reasons" >&2
  exit 1
fi
