"""What a server says that it has received."""

from contextlib import contextmanager


@contextmanager
def received(sandbox):
    """Gives a list, which holds the statements afterwards. The server has to be a private one."""
    statements = []
    with sandbox.globally(log_output="TABLE"):
        sandbox.sql("TRUNCATE mysql.general_log")
        with sandbox.globally(general_log=1):
            yield statements
    rows = sandbox.sql(
        "SELECT CONVERT(argument USING utf8mb4) FROM mysql.general_log WHERE command_type = 'Query'"
    )
    statements += [text for (text,) in rows]
