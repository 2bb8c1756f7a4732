"""The wheel, built and installed as a user would. `make check-install` tries more ways."""

import sys
from zipfile import ZipFile

import pytest

from tests.e2e.support import wheels

pytestmark = pytest.mark.timeout(300)


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    return wheels.build_wheel(tmp_path_factory.mktemp("dist"), *wheels.OFFLINE)


def test_the_wheel_holds_the_whole_package_and_nothing_else(wheel):
    source = wheels.ROOT / "src"
    files = [p for p in source.glob("anyport/**/[!.]*") if p.is_file() and p.suffix != ".pyc"]
    with ZipFile(wheel) as archive:
        packed = {name for name in archive.namelist() if ".dist-info/" not in name}
    assert packed == {path.relative_to(source).as_posix() for path in files}


def test_the_installed_wheel_serves_a_turn_and_the_workbench(wheel, tmp_path):
    program = wheels.install_with_pip(wheel, sys.executable, tmp_path, *wheels.OFFLINE)
    wheels.check_commands(program, tmp_path)
    wheels.check_serving(program, tmp_path)
