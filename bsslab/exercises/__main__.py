"""`python -m bsslab.exercises`: a student's archive, and a lecturer's course."""

import argparse
from pathlib import Path

from bsslab.exercises.challenge import camera_of
from bsslab.exercises.grading import collect, create_course
from bsslab.exercises.work import pack, restore


def main(arguments: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m bsslab.exercises")
    commands = parser.add_subparsers(required=True, metavar="command")
    lessons = "the folder with your lessons"

    command = commands.add_parser("pack", help="zip your work")
    command.add_argument("folder", type=Path, help=lessons)
    command.set_defaults(run=lambda given: [pack(given.folder)])

    command = commands.add_parser("restore", help="unpack your work; nothing edited is replaced")
    command.add_argument("archive", type=Path)
    command.add_argument("folder", type=Path, help=lessons)
    command.set_defaults(run=lambda given: [restore(given.archive, given.folder)])

    command = commands.add_parser("course", help="set up a folder for nbgrader")
    command.add_argument("folder", type=Path)
    command.set_defaults(run=lambda given: create_course(given.folder))

    command = commands.add_parser("collect", help="file the students' archives in that folder")
    command.add_argument("folder", type=Path)
    command.add_argument("archives", type=Path, nargs="+", metavar="STUDENT.zip")
    command.set_defaults(run=lambda given: (_collect(given.folder, a) for a in given.archives))

    command = commands.add_parser("faults", help="show what each student's challenge hides")
    command.add_argument("students", nargs="+", metavar="STUDENT")
    command.set_defaults(run=lambda given: [f"{s}: {camera_of(s)}" for s in given.students])

    options = parser.parse_args(arguments)
    try:
        for line in options.run(options):
            print(line)
    except (ValueError, OSError) as error:
        parser.exit(1, f"{error}\n")
    return 0


def _collect(folder: Path, archive: Path) -> str:
    try:
        return collect(folder, archive)
    except ValueError as error:
        raise ValueError(f"{archive}: {error}") from None


if __name__ == "__main__":
    raise SystemExit(main())
