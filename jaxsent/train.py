"""`python -m jaxsent.train` is `jaxsent train`."""

import sys

from jaxsent.cli import main

if __name__ == "__main__":
    main(["train", *sys.argv[1:]])
