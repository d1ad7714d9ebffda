#!/bin/bash
# Installs the Python packages named in its arguments. EMR runs it on every node, those added later too.
set -euo pipefail

sudo python3 -m pip install "$@"
