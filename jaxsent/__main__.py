"""`python -m jaxsent` is the `jaxsent` command."""

from jaxsent.cli import main

if __name__ == "__main__":
    main()
