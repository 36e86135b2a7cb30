from tests.server.library.conftest import library  # noqa: F401
