#!/usr/bin/env bash
# Installs the programs that tests/cluster needs, where it can. A test is skipped if one is missing.
# Usage: install.sh FOLDER, where FOLDER takes the programs from conda-forge.
set -euo pipefail
tools=$1

packages=(bubblewrap iproute2 openssh-client openssh-server postgresql rsync)
if [ "$(id -u)" != 0 ]; then
    echo "The cluster tests need root, to make their namespaces."
    exit 0
elif command -v apt-get >/dev/null && ! dpkg -s "${packages[@]}" &>/dev/null; then
    # The tests start their own servers, so the packages' services are kept from starting.
    if [ ! -e /usr/sbin/policy-rc.d ]; then
        printf '#!/bin/sh\nexit 101\n' | install /dev/stdin /usr/sbin/policy-rc.d
        trap 'rm /usr/sbin/policy-rc.d' EXIT
    fi
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${packages[@]}"
fi

if [ ! -x "$tools/bin/weed" ] || [ ! -x "$tools/bin/docker-compose" ]; then
    if installer=$(command -v micromamba || command -v mamba || command -v conda); then
        "$installer" create --yes --quiet --prefix "$tools" --override-channels --channel conda-forge \
            seaweedfs docker-compose
    else
        echo "SeaweedFS and docker-compose come from conda-forge, which needs micromamba or conda."
    fi
fi
