import secrets
from contextlib import ExitStack

import pytest

from tests.support.sandbox import Sandbox, as_text


class Tenants(list):
    def __init__(self, stack, server_url, count):
        prefix = f"lifekit_test_{secrets.token_hex(4)}_"
        super().__init__(
            stack.enter_context(Sandbox(server_url, f"{prefix}{n}")) for n in range(count)
        )
        self.pattern = server_url.set(database=f"{prefix}*")
        self.target = ("--target", as_text(self.pattern))

    def revisions(self):
        return [each.revision() for each in self]


@pytest.fixture
def tenants(server_url):
    with ExitStack() as stack:
        yield Tenants(stack, server_url, 5)
