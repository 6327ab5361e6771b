import sys

from jaxfa.cli.main import main

if __name__ == "__main__":
    sys.exit(main())
