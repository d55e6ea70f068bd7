"""Show a default in the API reference as its value, where the source names a constant."""

from contextlib import suppress

import griffe


class DefaultsAsValues(griffe.Extension):
    def on_function(self, *, func: griffe.Function, loader: griffe.GriffeLoader, **_) -> None:
        for parameter in func.parameters:
            default = parameter.default
            if isinstance(default, griffe.ExprName) and default.name.isupper():
                with suppress(KeyError):  # another library's, or one unpacked from a tuple
                    parameter.default = loader.modules_collection[default.canonical_path].value
