"""Usage: python3 -m translator INPUT.ptx OUTPUT.c"""

import argparse
import sys
from pathlib import Path

from .emit import translate
from .parse import PtxError


def main() -> None:
    parser = argparse.ArgumentParser(prog="translator", description="Turns PTX into C.")
    parser.add_argument("input", type=Path)
    parser.add_argument("output", type=Path)
    arguments = parser.parse_args()
    try:
        text = arguments.input.read_text()
        arguments.output.write_text(translate(text))
    except OSError as error:
        sys.exit(str(error))
    except PtxError as error:
        sys.exit(f"{arguments.input}:{error.line}: {error}")


main()
