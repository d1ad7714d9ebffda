"""Uploads whatever a repository still lacks of a release."""

from release.codeartifact import Destination
from release.project import Project, ReleaseError, ReleaseFiles
from release.registries import Registries


def publish(project: Project, files: ReleaseFiles, destination: Destination) -> None:
    if missing := [file.name for file in files.in_upload_order if not file.is_file()]:
        raise ReleaseError(f"{files.wheel.parent} lacks {', '.join(missing)}: run make dist")
    if destination.dry_run:
        for file in files.in_upload_order:
            print(f"Would upload {file.name} to {destination}")
        print("This was a dry run: nothing was contacted.")
        return

    registries = Registries(project, destination.sign_in())
    same = {file: registries.holds_same(file) for file in files.in_upload_order}
    if different := [file.name for file in same if same[file] is False]:
        raise ReleaseError(
            f"{destination} already has a different {' and '.join(different)}, so nothing was uploaded. Raise the "
            f"version in pyproject.toml, or to finish that release, publish from the commit that it was built from."
        )
    for file in files.in_upload_order:
        if not same[file]:
            registries.upload(file)
        print(f"{'Already there:' if same[file] else 'Uploaded'} {file.name}", flush=True)
    print(f"{project.name} {project.version} is in {destination}.")
