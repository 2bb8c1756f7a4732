"""The HTTP side: routes, the guard, keep-alives and the workbench."""
