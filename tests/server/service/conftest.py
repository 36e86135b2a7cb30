from tests.server.service.running import nas

__all__ = ["nas"]
