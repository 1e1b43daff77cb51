"""Lets `python -m proxmap` stand for `proxmap`."""

from proxmap.cli.main import main

if __name__ == "__main__":
    main()
