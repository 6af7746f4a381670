from tests.testing.conftest import shop  # noqa: F401
