"""The commands behind `make dist`, `make publish` and the release workflow."""

import argparse
import os
import sys
from pathlib import Path

from release.codeartifact import Destination
from release.project import Project, ReleaseError
from release.publish import publish


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m release", description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("dist", help="build the wheel, the sdist and the listing into ./dist")
    commands.add_parser("check-destination", help="check the variables that publish reads")
    commands.add_parser("publish", help="upload ./dist to where DOMAIN, REPOSITORY and the other variables say")
    commands.add_parser("check-tag", help="check that a git tag names this version").add_argument("tag")
    arguments = parser.parse_args()
    project, folder = Project.load(), Path("dist")

    match arguments.command:
        case "dist":
            from release.dist import build  # Importing CDK takes seconds.

            for file in build(project, folder).in_upload_order:
                print(f"Built {folder / file.name}")
        case "check-destination":
            Destination.from_variables(os.environ)
        case "publish":
            publish(project, project.files(folder), Destination.from_variables(os.environ))
        case "check-tag" if arguments.tag != f"v{project.version}":
            raise ReleaseError(f"the tag is {arguments.tag!r}, but pyproject.toml's version needs v{project.version}")


if __name__ == "__main__":
    try:
        main()
    except ReleaseError as error:
        sys.exit(f"error: {error}")
