# shellcheck shell=bash disable=SC2034
# Sourced by the node's scripts.
NODE=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
ROOT=$(cd "$NODE/../../.." && pwd)
TOOLS=$ROOT/target/test-tools
DEBIAN=$TOOLS/debian
STATE=$ROOT/target/node
# The API server's Service has this address, so pods reach it, and the other servers, with no kube-proxy.
ADDRESS=10.96.0.1
HIERARCHIES=(cpu cpuacct cpuset memory devices freezer blkio pids systemd)
NODE_PATH=$DEBIAN/usr/sbin:$DEBIAN/usr/bin:/usr/sbin:/usr/bin:/sbin:/bin:$TOOLS/default/bin:$TOOLS/argo/bin

die() {
  echo "$*" >&2
  exit 1
}
