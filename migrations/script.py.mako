<%
    changes = context.get("freeze", lambda revision: [])(up_revision)
    names = sorted({"apply", "undo", *(str(change).partition("(")[0] for change in changes)})
    title = (message or "").replace("\\", "\\\\").replace('"', '\\"')
    quoted = lambda value: repr(value).replace("'", '"')
%>\
"""${title}"""

from lifekit.deploy import ${", ".join(names)}

revision = ${quoted(up_revision)}
down_revision = ${quoted(down_revision)}
% if branch_labels:
branch_labels = ${quoted(branch_labels)}
% endif
% if depends_on:
depends_on = ${quoted(depends_on)}
% endif

% if changes:
changes = [
% for change in changes:
    ${str(change)},
% endfor
]
% else:
changes = ()
% endif


def upgrade() -> None:
    apply(changes)


def downgrade() -> None:
    undo(changes)
