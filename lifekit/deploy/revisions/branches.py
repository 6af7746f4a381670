"""What to do with a history that has several heads, or a merge."""

from alembic.util import to_tuple

from lifekit.deploy.revisions.history import RevisionHistory
from lifekit.errors import DeployError


def are_permanent(history: RevisionHistory) -> bool:
    """Whether each head has a label that no other has, and so is meant to stay apart."""
    heads = history.scripts.get_revisions(tuple(history.scripts.get_heads()))
    labels = [set(head.branch_labels or ()) for head in heads]
    shared = set.intersection(*labels) if labels else set()
    return len(heads) > 1 and sum(not (each - shared) for each in labels) <= 1


def unmerged(history: RevisionHistory) -> DeployError | None:
    """The refusal for a history with several heads, in which `head` names no one revision."""
    if len(heads := sorted(history.scripts.get_heads())) < 2:
        return None
    merge = "Run `lifekit revision`, which writes their merge. If they are to stay apart, name"
    return DeployError(
        f"The revisions have several heads: {', '.join(heads)}. "
        f"{'Name' if are_permanent(history) else merge} one of them, or all with `heads`."
    )


def expect_merged(history: RevisionHistory) -> None:
    """Refuse unmerged branches, as `upgrade` would, in a command that could go on."""
    if (refusal := unmerged(history)) and not are_permanent(history):
        raise refusal


def one_back(history: RevisionHistory, heads: tuple[str, ...]) -> str:
    """The revision that `downgrade -1` goes to. Alembic finds that ambiguous after a merge."""
    script = history.scripts.get_revision(heads[0]) if len(heads) == 1 else None
    if not (script and script.is_merge_point):
        return "-1"
    parents = to_tuple(script.down_revision, ())
    if history.conflicts_at(parents):
        lines = [{each.revision for each in history.leading_to(parent)} for parent in parents]
        shared = [
            s.revision for s in history.leading_to(parents) if all(s.revision in x for x in lines)
        ]
        raise DeployError(
            f"Revision {script.revision} settles an object that {' and '.join(parents)} both "
            f"changed, so -1 is ambiguous. Downgrade to {(shared or ['base'])[-1]}, "
            "where they part; from there you can upgrade to either."
        )
    return str(parents[0])
