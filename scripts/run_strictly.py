"""Runs an isogloss command, with any warning that one of our calls sets off as an error."""

import warnings

from isogloss.cli import main

if __name__ == "__main__":
    warnings.filterwarnings("error", module=r"isogloss(\.|$)")
    main()
