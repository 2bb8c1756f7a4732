"""`anyport completion SHELL`."""

import argparse

from anyport.cli import build_parser


def add_arguments(parser: argparse.ArgumentParser) -> None:
    shells = ("bash", "zsh", "fish", "powershell", "tcsh")
    parser.add_argument("shell", choices=shells, help="The shell to write it for.")


def main(args: argparse.Namespace) -> int:
    import shtab

    print(shtab.complete(build_parser(), args.shell))
    return 0
