import asyncio
import sys

import pytest


@pytest.fixture
def check():
    """Runs one check of `make stress` against the real command, and gives its report's lines."""
    if sys.platform != "linux":
        pytest.skip("the stress test reads /proc")
    from tools.stress.rig import started

    async def run(function, *arguments, **options):
        async with started() as rig:
            report = await function(rig, *arguments, **options)
            assert rig.crashes() + report.problems == []
        return "\n".join(report.lines)

    return lambda *arguments, **options: asyncio.run(run(*arguments, **options))
