#!/usr/bin/env python
from sayso.cli import main

if __name__ == "__main__":
    main()
