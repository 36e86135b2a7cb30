"""The heavy side: the library, its searches and the service that answers agents."""
