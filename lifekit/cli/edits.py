"""Tell the user about edits in the working files that no revision holds yet."""

from lifekit.cli.output import note
from lifekit.deploy import runner
from lifekit.deploy.project import Project
from lifekit.deploy.revisions import freezing
from lifekit.errors import DeployError
from lifekit.text import some


def note_edits(project: Project, done: str) -> None:
    """Say which edits the command has passed over, since it acts only on revisions."""
    try:
        if edits := edited(project):
            note(
                f"Note: no revision holds the edits of {some(edits)}, so they are not {done}. "
                "`lifekit revision` freezes them."
            )
    except DeployError as error:
        note(f"Note: the working files are not {done}, and one cannot be read. {error}")


def edited(project: Project) -> list[str]:
    if not project.procedures.is_dir():  # a release may ship the migrations alone
        return []
    with runner.frozen_sql(project) as history:
        return [str(item.definition) for item in freezing.pending(history, project.procedures)]
