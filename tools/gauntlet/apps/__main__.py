"""A blueprint as an app that `cdk` runs itself, for what must fail at synth: python -m gauntlet.apps FILE."""

import pickle
import sys
from pathlib import Path

from gauntlet.apps.synthesis import synthesize

if __name__ == "__main__":
    synthesize(pickle.loads(Path(sys.argv[1]).read_bytes()))
