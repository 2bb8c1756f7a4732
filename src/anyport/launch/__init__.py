"""Starting a coding agent against the proxy: one recipe for each, and one line in `RECIPES`.

A recipe works by flags, variables and files in our own state folder. It reads the user's config
files where it must, and never writes to them.
"""

from anyport.launch import aider, claude, codex, gemini, opencode
from anyport.launch.recipe import Recipe

RECIPES: dict[str, Recipe] = {
    recipe.name: recipe
    for recipe in (claude.RECIPE, codex.RECIPE, gemini.RECIPE, opencode.RECIPE, aider.RECIPE)
}
