"""`anyport run`: a coding agent, set up for the proxy, in this terminal."""

import argparse
import logging
import os
import shutil
import sys
import time
from collections.abc import Iterator
from contextlib import AsyncExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import urlsplit

from anyport.cli.options import add_serve_options, settings_from
from anyport.cli.running import run_async
from anyport.cli.sharing import shared_or_own_proxy
from anyport.core.errors import SetupError
from anyport.launch import RECIPES
from anyport.launch.plan import KEY_IN_PRINT, shell_lines, variables, window_warning
from anyport.launch.process import run_client
from anyport.launch.recipe import Launch, Recipe
from anyport.launch.target import Target, find_target
from anyport.settings import Settings, state_dir

_LOGS_KEPT = 20


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "anyport run CLIENT [--print] [options of the proxy] [-- client arguments]"
    parser.add_argument("client", choices=list(RECIPES), help="The client, which must be on PATH.")
    parser.add_argument(
        "--print", action="store_true", help="Print its variables and flags instead of starting it."
    )
    add_serve_options(parser)


def main(args: argparse.Namespace) -> int:
    recipe = RECIPES[args.client]
    executable = shutil.which(recipe.name)
    if not executable:
        absent = f"{recipe.title} is not on PATH. Install it with: {recipe.install}"
        if not args.print:
            raise SetupError(absent)
        _say(absent)
    work = _print if args.print else _run
    return run_async(work(recipe, executable or recipe.name, args, settings_from(args)))


async def _run(
    recipe: Recipe, executable: str, args: argparse.Namespace, settings: Settings
) -> int:
    async with AsyncExitStack() as exits:
        # Windows cannot delete a file that a child of the client still holds open.
        folder = TemporaryDirectory(dir=_folder("runs"), ignore_cleanup_errors=True)
        scratch = exits.enter_context(folder)
        proxy = await exits.enter_async_context(shared_or_own_proxy(args, settings))
        log = f"; the log is {exits.enter_context(_log_file(recipe))}" if proxy.is_own else ""
        target = await find_target(proxy.url, settings, recipe.dialect)
        arguments, env = _prepared(recipe, executable, args, target, Path(scratch))
        _say(f"{recipe.title} on {target.model or 'its own models'}, through {proxy.url}{log}")
        status = await run_client([executable, *arguments], os.environ | env)
    if status == 0 and not args.rest and sys.stderr.isatty():
        # Its own parting advice would start it without the proxy.
        _say(f"To go on later, run this command again with `-- {recipe.resume}`.")
    return status


async def _print(
    recipe: Recipe, executable: str, args: argparse.Namespace, settings: Settings
) -> int:
    async with shared_or_own_proxy(args, settings, own_port=False) as proxy:
        target = await find_target(proxy.url, settings, recipe.dialect)
    if proxy.is_own:  # it only told us about the model
        target = replace(target, url=f"{proxy.url.rpartition(':')[0]}:{settings.port[0]}")
        print(f"# First start `anyport serve` with the same options, to listen on {target.url}.")
    if target.key:
        target = replace(target, key=KEY_IN_PRINT)
        print("# ANYPORT_KEY must hold the proxy's key.")
    arguments, env = _prepared(recipe, executable, args, target, _folder("printed") / recipe.name)
    print("\n".join(shell_lines([recipe.name, *arguments], env)))
    return 0


def _prepared(
    recipe: Recipe, executable: str, args: argparse.Namespace, target: Target, scratch: Path
) -> tuple[list[str], dict[str, str]]:
    state = state_dir().absolute()
    command = recipe.command(Launch(target, executable, args.rest, os.environ, state, scratch))
    for warning in filter(None, [window_warning(recipe, target), *command.warnings]):
        _say(warning)
    return command.arguments, variables(command, urlsplit(target.url).hostname or "", os.environ)


@contextmanager
def _log_file(recipe: Recipe) -> Iterator[Path]:
    """Every logger writes here: a stray line on the terminal would tear the client's screen."""
    folder = _folder("logs")
    for old in sorted(folder.glob("*.log"))[: 1 - _LOGS_KEPT]:
        with suppress(OSError):
            old.unlink()
    path = folder / f"{time.strftime('%Y%m%d-%H%M%S')}-{recipe.name}.log"
    handler = logging.FileHandler(path, encoding="utf-8")
    logging.getLogger().addHandler(handler)
    logging.getLogger("anyport").setLevel(logging.INFO)
    logging.captureWarnings(True)
    try:
        yield path
    finally:
        logging.getLogger().removeHandler(handler)
        handler.close()


def _folder(name: str) -> Path:
    folder = state_dir().absolute() / name
    try:
        folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        folder.mkdir(mode=0o700, exist_ok=True)
    except OSError as error:
        advice = "Set ANYPORT_HOME to a folder that you can write to."
        raise SetupError(f"Cannot create {folder}: {error.strerror}. {advice}") from None
    return folder


def _say(message: str) -> None:
    print(f"anyport: {message}", file=sys.stderr, flush=True)
