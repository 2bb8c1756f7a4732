"""The system's Chromium, and the workbench in it."""

import os
import shutil
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

from tests.context.support import Api


@contextmanager
def chromium(*arguments):
    is_root = hasattr(os, "geteuid") and os.geteuid() == 0
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), chromium_sandbox=not is_root, args=arguments
        )
        try:
            yield browser
        finally:
            browser.close()


def link_to(proxy, session=None):
    """What `anyport open` would open."""
    return Api(proxy).call("POST", "/codes", {"session": session})["url"]
