"""Options that several commands share."""

from argparse import ArgumentParser


def add_device(parser: ArgumentParser) -> None:
    parser.add_argument("--device", default="auto", help="auto (the default), cpu, cuda, cuda:N or mps")


def add_modality(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--modality", type=str.lower, help="ct or mr, for heart scans whose file and folder names do not say"
    )


def add_convention(parser: ArgumentParser) -> None:
    parser.add_argument("--convention", help="the label convention, where the files do not settle it")
