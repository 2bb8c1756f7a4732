"""`anyport check`: is this backend fit for a coding agent?"""

import argparse
import shutil
import textwrap
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack

from anyport.cli.options import add_serve_options, settings_from
from anyport.cli.running import run_async
from anyport.cli.sharing import shared_or_own_proxy
from anyport.core.errors import SetupError
from anyport.launch.probes import NAME_A_BACKEND, Finding, examine
from anyport.settings import Settings

_INDENT = " " * 20


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_serve_options(parser)


def main(args: argparse.Namespace) -> int:
    return run_async(_check(args))


async def _check(args: argparse.Namespace) -> int:
    """Each row appears as its probe ends: on a slow model they take a while."""
    failed = False
    async for finding in _findings(args, settings_from(args)):
        print(_row(finding), flush=True)
        failed |= finding.verdict == "fail"
    return int(failed)


async def _findings(args: argparse.Namespace, settings: Settings) -> AsyncIterator[Finding]:
    async with AsyncExitStack() as exits:
        # A stopped server is the very thing to report, not a reason to download a model.
        opening = shared_or_own_proxy(args, settings, own_port=False, fall_back=False)
        try:
            proxy = await exits.enter_async_context(opening)
        except SetupError as error:
            yield Finding("reachable", "fail", str(error), NAME_A_BACKEND)
            return
        async for finding in examine(proxy.url, settings):
            yield finding


def _row(finding: Finding) -> str:
    wrapper = textwrap.TextWrapper(
        max(shutil.get_terminal_size().columns, 60),
        subsequent_indent=_INDENT,
        break_on_hyphens=False,
        break_long_words=False,
    )
    lines = wrapper.wrap(f"{finding.check:<14}{finding.verdict:<6}{finding.found}")
    return "\n".join(lines + wrapper.wrap(finding.remedy and f"{_INDENT}-> {finding.remedy}"))
