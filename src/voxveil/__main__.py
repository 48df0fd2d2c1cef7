import sys

from voxveil.cli import main

sys.exit(main())
