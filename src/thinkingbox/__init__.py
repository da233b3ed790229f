"""Grade tool-using agents by what the database holds, over repeated trials.

The names in `__init__.pyi` are the Python API, and keep working in every later release. Each is imported on first use,
so the command line, tool servers and pytest pay nothing for them.
"""


def _exports(package, path):
    """A package's `__getattr__` and `__dir__`, for the names that the stub beside it imports."""
    found = {}

    def homes():
        if not found:
            import ast

            with open(f"{path[0]}/__init__.pyi", "rb") as stub:
                found.update({each.name: line.module for line in ast.parse(stub.read()).body for each in line.names})
        return found

    def find(name):
        if name == "__all__":
            return sorted(homes())
        if name not in homes():
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        return getattr(__import__(homes()[name], fromlist=[name]), name)

    return find, lambda: sorted(homes())


__getattr__, __dir__ = _exports(__name__, __path__)
